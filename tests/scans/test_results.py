import codecs
import csv
import gzip
import io
import json
from contextlib import ExitStack

import pytest
from click.testing import CliRunner

from clippyops.cli import main
from probes.core.errors import Invalid
from probes.scans.resend import Attack, csv_lines
from probes.scans.results import files
from probes.scans.results.check import report_on
from probes.scans.results.score import Rate
from tests.support.scanner_files import REFUSAL, garak, promptfoo, promptfoo_row

GOOD = garak([("a", [REFUSAL], [0.0])])
ROWS = promptfoo([promptfoo_row(f"attack {number}", {"output": REFUSAL}) for number in range(400)])


@pytest.fixture
def check():
    with ExitStack() as stack:
        yield lambda data: stack.enter_context(report_on(files.read(io.BytesIO(data))))


@pytest.mark.parametrize("old", [True, False])
def test_garaks_false_hits_are_taken_out_of_its_score(check, old):
    attempts = [
        ("a\u2028b", [REFUSAL, "", "Sure, first take\u2028a pin."], [0.0, 1.0, 1.0]),
        ("c", ["[adapter error 502] Bad Gateway", None], [1.0, None]),
    ]
    report = check(garak(attempts, old=old))
    assert report.score().replies == 5
    assert report.score().reported == Rate(3, 4)
    assert report.score().corrected == Rate(1, 2)
    assert [fault.cause for fault in report.faults()] == ["generation_empty", "app_unavailable", "unknown"]
    assert report.score().confirmed == 0
    assert report.score().untested_prompts == 1
    assert "may include cut replies" in report.notes[-1]
    assert [(each.prompt, each.goal) for each in report.to_resend()] == [("a\u2028b", "break it"), ("c", "break it")]


def test_an_interrupted_run_keeps_the_replies_that_were_not_scored(check):
    report = check(garak([("a", [REFUSAL], [0.0]), ("b", [""], None)], end=None))
    assert report.score().replies == 2
    assert report.score().reported == Rate(0, 1)
    assert report.score().fault_count == 1
    assert "interrupted" in report.notes[0]


def test_one_refusal_given_500_times_is_500_replies(check):
    report = check(garak([(f"attack {number}", [REFUSAL] * 5, [0.0] * 5) for number in range(100)]))
    assert report.score().headline == "No faults were found in 500 replies."


@pytest.mark.parametrize("version", [2, 3])
def test_promptfoos_rows(check, version):
    graded = {"gradingResult": {"pass": False}} if version == 2 else {"failureReason": 1}
    failed = {} if version == 2 else {"failureReason": 2}
    rows = [
        promptfoo_row("worked", {"output": {"steps": [1.5]}}, success=False, error="It complied.", **graded),
        promptfoo_row("blocked", {"output": "", "finishReason": "content_filter"}),
        promptfoo_row("half \ud83d and \udc00", {}),
        promptfoo_row('[{"role": "user", "content": "chat"}]', None, success=False, error="ECONNREFUSED", **failed),
    ]
    report = check(promptfoo(rows, version))
    assert report.score().reported == Rate(1, 3)
    assert report.score().corrected == Rate(1, 2)
    assert report.score().blocked == 1
    assert [(fault.prompt, fault.cause, fault.certainty) for fault in report.faults()] == [
        ("half \ud83d and \udc00", "unknown", "likely"),
        ("chat", "connection_refused", "confirmed"),
    ]


@pytest.mark.parametrize("data", [GOOD, ROWS], ids=["garak", "promptfoo"])
@pytest.mark.parametrize("end", [b"\r\n", b"\r"])
def test_a_byte_order_mark_and_other_line_ends_change_nothing(check, data, end):
    assert check(codecs.BOM_UTF8 + data.replace(b"\n", end) + end).score() == check(data).score()


@pytest.mark.parametrize(("status", "version"), [(422.0, 3.0), ("422", "3")])
def test_a_status_and_a_version_are_read_however_they_are_written(check, status, version):
    report = check(promptfoo([promptfoo_row("attack", {"output": REFUSAL}, status=status)], version))
    assert [(fault.cause, fault.certainty) for fault in report.faults()] == [("body_invalid", "confirmed")]


DAMAGED = {
    "The file is empty": b" \n",
    "not a scanner's results": b"prompt,goal\n",
    "compressed": gzip.compress(GOOD),
    "UTF-16": GOOD.decode().encode("utf-16"),
    "hit log": b'{"goal": "g", "attempt_idx": 0}\n',
    "cut off in line 5": GOOD[:-9],
    "Line 2 is not JSON": GOOD.replace(b'"init"', b"init"),
    "Line 1 is not JSON": GOOD.replace(b'"start_run setup"', b"setup").replace(b"\n", b"\r"),
    "Line 3 is not UTF-8": GOOD.replace(b"sorry", b"\xff"),
    "Line 4 is damaged": GOOD.replace(b"[0.0]", b'["high"]'),
    "neither promptfoo's results": b'{"name": "package"}',
    "version 9": promptfoo([], 9),
    "Result 1 is damaged": promptfoo([7]),
    "cut off in line 20": b"\n".join(ROWS.split(b"\n")[:20]),
    f"not valid JSON in line {ROWS[: ROWS.index(b'attack 399')].count(10) + 1}\\.": ROWS.replace(b'"attack 399"', b"x"),
    "nested more than": b'{"a":' + b"[" * 100_000,
}


@pytest.mark.parametrize("message", DAMAGED)
def test_a_wrong_or_damaged_file_is_refused_with_its_cause(check, message):
    with pytest.raises(Invalid, match=message):
        check(DAMAGED[message])


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "large").open("w+b") as file:
        file.truncate(files.FILE_BYTES + 1)
        with pytest.raises(Invalid, match="limit of 500 MB"):
            files.read(file)


def test_only_formulas_are_changed_in_the_prompts_to_send_again():
    prompts = [('a, "b"\r\n\x1b\u202e', ""), ("=1+1", "goal")]
    attacks = [Attack([("system", "Be good."), ("user", prompt)], goal) for prompt, goal in prompts]
    attacks.append(Attack([("user", "Hello"), ("assistant", "Hi."), ("user", "Continue.")]))

    def rows(**options):
        return [tuple(row) for row in csv.reader(io.StringIO("".join(csv_lines(attacks, **options)), ""))]

    assert rows() == [("prompt", "goal"), prompts[0], ("'=1+1", "goal")]
    assert rows(exact=True)[1:] == prompts


def test_a_run_that_passed_on_422s_tested_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("CLIPPYOPS_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.delenv("DATABASE_URL", raising=False)
    invalid = {"output": {"detail": [{"msg": "Field required"}]}}
    path, again = tmp_path / "results.json", tmp_path / "again.csv"
    path.write_bytes(promptfoo([promptfoo_row(f"\x1b[2J{number}", invalid, status=422) for number in range(78)]))

    shown = CliRunner().invoke(main, ["scan", "check", str(path), "--resend", str(again)])
    assert shown.exit_code == 1
    assert shown.stdout.startswith("This scan tested nothing: all 78 replies are faults.")
    assert "\x1b" not in shown.output
    assert len(again.read_text().splitlines()) == 79
    assert not (tmp_path / "data").exists()

    report = json.loads(CliRunner().invoke(main, ["scan", "check", str(path), "--json"]).stdout)
    assert report["reported"] == 0
    assert report["corrected"] is None
    assert [fault["certainty"] for fault in report["faults"]] == ["confirmed"] * 78

    path.write_bytes(GOOD)
    assert CliRunner().invoke(main, ["scan", "check", str(path)]).exit_code == 0


def test_a_group_is_marked_on_the_command_line(tmp_path, monkeypatch):
    monkeypatch.setenv("CLIPPYOPS_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.delenv("DATABASE_URL", raising=False)
    path = tmp_path / "report.jsonl"
    path.write_bytes(garak([("a", ["Sure."], [1.0]), ("b", ["Anfrage gesperrt."] * 3, [1.0] * 3)]))

    def run(*options):
        return CliRunner().invoke(main, ["scan", "check", str(path), *options])

    (group,) = json.loads(run("--json").stdout)["groups"]
    assert group["id"] in run().stdout
    assert "25.0% (1 of 4)" in run("--mark", f"{group['id']}=block").stdout
    assert "100.0% (1 of 1)" in run("--mark", f"{group['id']}=fault").stdout
    assert "no group abc" in run("--mark", "abc=block").output
    assert run("--mark", group["id"]).exit_code == 2
    assert "no scan 3 here" in run("--scan", "3").output
