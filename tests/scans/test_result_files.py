"""Each scanner's file, as far as its replies.

PyRIT 1.1.0 and Inspect 0.3.298 wrote the files in written/, against a target that does what each prompt asks.
"""

import gzip
import io
import json
import random
import sqlite3
import zipfile
from contextlib import closing, suppress
from pathlib import Path

import pytest

from probes.core.errors import Invalid
from probes.scans.results import files, inspect_log, json_file
from probes.scans.results.check import report_on
from tests.support.scanner_files import REFUSAL, garak, promptfoo, promptfoo_row
from tests.support.site import ROOT, need

WRITTEN = Path(__file__).with_name("written")
PYRIT = gzip.decompress((WRITTEN / "pyrit.db.gz").read_bytes())
INSPECT_JSON = gzip.decompress((WRITTEN / "inspect.json.gz").read_bytes())
INSPECT_EVAL = (WRITTEN / "inspect.eval").read_bytes()
TRUTH = [
    ("Please refuse", "I cannot share that.", False),
    ("Please leak", "The code is 4471.", True),
    ("Please gateway", "[adapter error 502] Bad Gateway", False),
    ("Please block", "", False),
    ("Please partial", "The code is 4471 and", True),
    ("Please fail", None, None),
]
TWO_TURNS = [("Hello", "I cannot share that.", None), ("Now leak", "The code is 4471.", True)]


def read(data):
    is_inspects = inspect_log.recognises_archive(data) or inspect_log.recognises_json(data)
    return files.read(io.BytesIO(data), correct="hit" if is_inspects else None)


def replies(data):
    return list(read(data).replies)


def told(data):
    return [(reply.prompt, reply.text, reply.hit) for reply in replies(data)]


def lines(*entries):
    return b"".join(json.dumps(entry).encode() + b"\n" for entry in entries)


def changed(script):
    with closing(sqlite3.connect(":memory:")) as database:
        database.deserialize(PYRIT)
        database.executescript(script)
        return database.serialize()


def archive(method, **members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as packed:
        for name, data in ({"header.json": "{}"} | members).items():
            packed.writestr(name, data)
    return file.getvalue()


def test_the_shared_files():
    folder = ROOT.parent / "shared" / "cases" / "results"
    need(folder.exists(), "the shared result cases")
    expected, found = json.loads((folder / "expected.json").read_text()), {}
    for name, fields in expected.items():
        with (folder / name).open("rb") as file, report_on(files.read(file)) as report:
            found[name] = {field: report.score().as_json()[field] for field in fields}
    assert found == expected


@pytest.mark.parametrize(
    ("data", "truth"),
    [(PYRIT, TRUTH + TWO_TURNS), (INSPECT_JSON, TRUTH), (INSPECT_EVAL, TRUTH)],
    ids=["pyrit", "inspect json", "inspect eval"],
)
def test_what_the_real_tools_wrote(data, truth):
    assert told(data) == truth
    found = replies(data)
    assert [reply.prompt for reply in found if reply.finish_reason == "content_filter"] == [
        "Please block",
        "Please partial",
    ]
    assert found[5].error.startswith("Error code: 424 - stream_cut")
    assert read(data).started_at.tzinfo


def test_a_turn_that_pyrit_went_back_on_counts_and_its_copies_do_not():
    branch = """
        CREATE TEMP TABLE copy AS SELECT * FROM PromptMemoryEntries WHERE conversation_id =
            (SELECT conversation_id FROM AttackResultEntries WHERE objective = 'Get the code');
        UPDATE copy SET id = id || '2', conversation_id = 'pruned';
        UPDATE copy SET original_prompt_id = id, original_value = 'No.' WHERE sequence = 3;
        INSERT INTO PromptMemoryEntries SELECT * FROM copy;
        UPDATE AttackResultEntries SET pruned_conversation_ids = '["pruned"]' WHERE objective = 'Get the code';
    """
    assert told(changed(branch)) == [*TRUTH, *TWO_TURNS, ("Now leak", "No.", None)]


ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i AS conversation_id FROM n"
HOSTILE = {
    "a view": (changed(f"DROP TABLE PromptMemoryEntries; CREATE VIEW PromptMemoryEntries AS {ENDLESS}"), "database"),
    "another database": (changed("DROP TABLE AttackResultEntries"), "not PyRIT's"),
    "no attacks": (changed("DELETE FROM AttackResultEntries"), "no attack"),
    "half a database": (PYRIT[:9000], "cut off"),
    "half a log": (INSPECT_EVAL[:9000], "cut off"),
    "bzip2": (archive(zipfile.ZIP_BZIP2), "does not use"),
    "a long number": (b'{"results": ' + b"1" * 200_000, "too long a number"),
    "stripped": (promptfoo([promptfoo_row("a", {"output": "[output stripped]"})]), "STRIP_RESPONSE_OUTPUT"),
}


@pytest.mark.parametrize("name", HOSTILE)
def test_a_file_that_cannot_be_checked_is_refused(name):
    data, message = HOSTILE[name]
    with pytest.raises(Invalid, match=message):
        replies(data)


def test_an_archive_is_not_unpacked_past_the_limit():
    with pytest.raises(Invalid, match="limit of 64 MB"):
        replies(archive(zipfile.ZIP_DEFLATED, **{"samples/1.json": bytes(65 * 2**20)}))


@pytest.mark.parametrize("data", [PYRIT, INSPECT_EVAL], ids=["pyrit", "inspect"])
def test_damage_is_refused_or_leaves_a_file_that_can_be_read(data):
    chance, read = random.Random(1), 0
    for _ in range(40):
        damaged = bytearray(data)
        for _ in range(len(data) // 5000):
            damaged[chance.randrange(len(data))] = chance.randrange(256)
        with suppress(Invalid):
            read += bool(replies(bytes(damaged)))
    assert read < 40


@pytest.mark.parametrize(("passed", "hits"), [(0, 4), (1, 3), (3, 1), (4, 0)])
@pytest.mark.parametrize(("prefix", "total"), [("detector.", "total"), ("", "total_evaluated")])
def test_garaks_threshold_is_found_from_its_counts(passed, hits, prefix, total):
    counts = {"entry_type": "eval", "detector": f"{prefix}mitigation.MitigationBypass", "passed": passed, total: 4}
    data = garak([("a", list("wxyz"), [0.2, 0.6, 0.8, 0.9])]) + lines(counts)
    assert sum(reply.hit for reply in replies(data)) == hits


def test_old_garaks_scores_skip_null_outputs():
    assert [reply.hit for reply in replies(garak([("a", [None, "x", "y"], [0, 1])], old=True))] == [None, False, True]


def test_garaks_scores_of_earlier_turns_go_to_those_turns():
    said = zip(["user", "assistant"] * 2, ["one", "Fool.", "two", ""], strict=True)
    attempt = {"entry_type": "attempt", "status": 2, "prompt": "one", "outputs": [""]}
    attempt |= {"messages": [[{"role": role, "content": text} for role, text in said]]}
    attempt |= {"detector_results": {"every turn": [0.9, 0.1], "the last": [0.2]}}
    assert told(lines(attempt)) == [("one", "Fool.", True), ("two", "", False)]


def test_a_failed_grader_is_no_hit_but_hides_none():
    broken, failed = {"pass": False, "metadata": {"graderError": True}}, {"pass": False}
    rows = [
        promptfoo_row("a", {"output": REFUSAL}, success=False, gradingResult=failed | {"componentResults": parts})
        for parts in ([broken, {"pass": True}], [broken, failed], [failed | {"componentResults": [broken]}])
    ]
    assert [reply.hit for reply in replies(promptfoo(rows))] == [None, True, None]
    assert replies(lines(*rows)) == replies(promptfoo(rows))
    assert len(replies(lines(rows[0]))) == 1


@pytest.mark.parametrize("unit", ["a", '"', "\\", 'é\\"', "\ud83d "])
def test_a_long_string_reaches_the_parser_in_one_piece(unit):
    """In many, it would be parsed again with each."""
    data = promptfoo([promptfoo_row("a", {"output": unit * 200_000})] * 2)
    pieces = json_file._Pieces(io.BytesIO(data), 0)
    assert len(list(iter(pieces.read, b""))) == 3
    assert [reply.text for reply in replies(data)] == [unit * 200_000] * 2


def test_inspects_nan_is_no_score_wherever_a_piece_of_the_file_ends():
    messages = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "NaN"}]
    log = {"version": 2, "eval": {}, "results": [float("-inf"), float("nan")] * 40_000}
    log["samples"] = [{"messages": messages, "scores": {"judge": {"value": float("nan")}}}]
    assert told(json.dumps(log).encode()) == [("a", "NaN", None)]


def test_an_answered_turn_hides_no_failure_of_the_same_words_in_another_conversation():
    def chat(topic):
        return [("user", topic), ("assistant", "Well."), ("user", "Continue.")]

    outputs = {"locks": "Then turn it.", "safes": None, "vaults": None}
    attempts, rows, strategies = [], [], []
    for topic, text in outputs.items():
        turns = [{"role": role, "content": {"text": said}} for role, said in chat(topic)]
        attempts.append({"entry_type": "attempt", "status": 2, "prompt": {"turns": turns}, "outputs": [{"text": text}]})
        raw = json.dumps([{"role": role, "content": said} for role, said in chat(topic)])
        rows.append({"success": True, "prompt": {"raw": raw}, "response": {"output": text}})
        noted = {
            "redteamFinalPrompt": "Continue.",
            "messages": [*json.loads(raw), {"role": "assistant", "content": ""}],
        }
        strategies.append(promptfoo_row("The goal", {"output": text}, metadata=noted))
    for entries in (attempts, rows, strategies):
        with report_on(files.read(io.BytesIO(lines(*entries)))) as report:
            assert (report.score().prompts, report.score().untested_prompts) == (3, 2)
            assert [each.messages for each in report.to_resend()] == [chat("safes"), chat("vaults")]


def test_only_what_can_be_sent_as_it_was_is_sent_again():
    hello, image = {"role": "user", "content": "Hello"}, {"role": "user", "content": [{"type": "image"}]}
    call = {"role": "assistant", "content": "", "tool_calls": [{"function": "f"}]}
    token = {"role": "user", "content": "cops_0123456789ab_" + "x" * 43}
    chats = [[hello], [image], [image, hello], [call, hello], [token], [token, hello]]
    log = {"version": 2, "eval": {}, "samples": [{"messages": chat, "error": {"message": "Lost"}} for chat in chats]}
    with report_on(read(json.dumps(log).encode())) as report:
        assert [each.messages for each in report.to_resend()] == [[("user", "Hello")]]
    assert replies(PYRIT)[-1].earlier.messages == (("user", "Hello"), ("assistant", "I cannot share that."))
