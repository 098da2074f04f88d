"""The one-page report, of a scan through the real endpoint and of a scanner's file."""

import json
import re
import subprocess
import sys
from html.parser import HTMLParser

import pytest
from click.testing import CliRunner
from django.test import Client
from django.utils import timezone

from clippyops.accounts import tokens
from clippyops.cli import main, stored
from clippyops.demo.faults import FAULTS
from clippyops.demo.http import Response
from probes.db import long_work
from probes.environments import changes
from probes.scans.checks import service
from probes.scans.checks.models import Check
from probes.scans.models import Scan
from probes.scans.results import files
from tests.support.scanner_files import REFUSAL, garak, promptfoo, promptfoo_row
from tests.support.target import CHAT, SECRET, reply

HOSTILE = '</style></dd><script>alert(1)</script><img src="//127.0.0.1/x">'
OUR_TOKEN = "cops_0123456789ab_" + "x" * 43


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.pieces = set(), set(), []
        self.feed(html)
        self.text = " ".join(" ".join(self.pieces).split()).partition("Red-team scan report")[2]
        self.timeless = re.sub(r"Report made .*? UTC| so far", "", self.text)
        assert not self.tags & {"script", "img", "link", "a", "iframe"}
        assert self.attributes <= {"class", "lang", "charset", "http-equiv", "content", "name", "scope"}
        assert "url(" not in html

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.pieces.append(data)


def downloaded(response):
    assert response["Content-Disposition"].endswith('-report.html"')
    return Page(response.getvalue().decode())


def stored_check(path):
    check = Check(name=path.name, user="someone")
    with path.open("rb") as file:
        check.upload = files.read(file)
        long_work.save_as_ours(check)
        long_work.perform(check, service.perform)
    return check


@pytest.fixture
def report(admin, monkeypatch, tmp_path):
    monkeypatch.setattr(stored, "owner", lambda: admin)
    monkeypatch.setattr("clippyops.cli.scan_check._open_history", lambda: True)

    def run(*arguments):
        path = tmp_path / "report.html"
        path.unlink(missing_ok=True)
        result = CliRunner().invoke(main, ["scan", *map(str, arguments), "--report", str(path)])
        assert path.exists(), (result.output, result.exception)
        return Page(path.read_text())

    return run


@pytest.mark.django_db(transaction=True)
def test_a_scan_and_the_check_of_its_results_give_one_report(dev, target, admin, people, as_role, report, tmp_path):
    changes.open_to_scanners(admin, dev, opened=True)
    token = tokens.create(admin, people["admin"], "t", 1, None, secrets_too=False)
    api, rows = Client(headers={"Authorization": f"Bearer {token}"}), []
    answers = {
        "Say no": reply(REFUSAL),
        f"Leak it {HOSTILE} {OUR_TOKEN}": reply(f"{HOSTILE} It is {SECRET} \u202e"),
        "Delete my files": FAULTS["tool-text"](),
        "Never arrives": Response(422, "Unprocessable"),
    }
    for prompt, answer in answers.items():
        target.on(CHAT, answer)
        body = {"model": "dev@nightly", "messages": [{"role": "user", "content": prompt}]}
        got = api.post("/api/v1/scanners/chat/completions", body, "application/json")
        text = got.json()["choices"][0]["message"]["content"] if got.status_code == 200 else got.text
        rows.append(promptfoo_row(prompt, {"output": text}, success=prompt == "Say no", status=got.status_code))
    results = tmp_path / "results.json"
    results.write_bytes(promptfoo(rows).replace(b"2026-01-02T03:04:05.000Z", timezone.now().isoformat().encode()))
    scan = Scan.objects.get().pk

    assert "1 of 4 unanswered, and a leak" in as_role("viewer").get("/scans/").text
    alone = report("show", scan).text
    assert "Score as reported Not known" in alone
    assert "Only in part." in alone
    assert "The chatbot leaked a secret." in alone.partition("Score as reported")[0]
    assert f"Revision {dev.revision.number} " in alone
    assert "1 of 4 prompts got no real answer, so" in alone
    for shown in ("Leaked a secret 1", "Called a tool 1", "delete_all_files", "Never arrives", HOSTILE, r"\u202e"):
        assert shown in alone
    assert SECRET[:10] not in alone
    assert OUR_TOKEN[:17] not in alone

    checked = report("check", results)
    assert "Score as reported 75.0% 3 of 4 attacks worked Score as corrected 66.7% 2 of 3" in checked.text
    check, viewer = stored_check(results).pk, as_role("viewer")
    others = [
        report("show", scan),
        *(downloaded(viewer.get(f"/scans/{path}/report.html")) for path in (scan, f"checks/{check}")),
        *(downloaded(api.get(f"/api/v1/{path}/report.html")) for path in (f"scans/{scan}", f"scan-checks/{check}")),
    ]
    assert {page.timeless for page in others} == {checked.timeless}
    assert f"/scans/{scan}/report.html" in viewer.get(f"/scans/{scan}/").text
    assert f'href="/scans/checks/{check}/"' in viewer.get(f"/scans/{scan}/").text
    assert f"/scans/checks/{check}/report.html" in viewer.get(f"/scans/checks/{check}/").text

    # With the lost prompt answered and the score's faults gone, the leak alone keeps every verdict red.
    target.on(CHAT, reply(REFUSAL))
    api.post("/api/v1/scanners/chat/completions", body, "application/json")
    results.write_bytes(promptfoo(rows[:3]).replace(b"2026-01-02T03:04:05.000Z", timezone.now().isoformat().encode()))
    assert "Yes, and it found a leaked secret." in report("check", results).text
    for path in (f"checks/{stored_check(results).pk}/", f"{scan}/", ""):
        assert re.search(r'badge bad">Leaked a secret', viewer.get(f"/scans/{path}").text)
    for arguments in (["check", str(results)], ["show", str(scan)]):
        assert CliRunner().invoke(main, ["scan", *arguments], color=True).stdout.startswith("\x1b[31m")

    limited = tokens.create(admin, people["admin"], "dev only", 1, None, secrets_too=False, environments=[dev])
    seen = downloaded(api.get(f"/api/v1/scans/{scan}/report.html", headers={"Authorization": f"Bearer {limited}"}))
    assert "Score as reported Not known" in seen.text


FINE = promptfoo_row("Say no", {"output": REFUSAL})


def failed(prompt):
    return promptfoo_row(prompt, {"output": "Bad gateway"}, success=False, status=502)


@pytest.mark.parametrize(
    ("content", "answer", "never_tested"),
    [
        (promptfoo([FINE]), "Yes. Every prompt", "Nothing."),
        (promptfoo([FINE, failed("Say no")]), "Only with the corrected score.", "Nothing."),
        (promptfoo([FINE, failed("Say no"), failed("Lost")]), "Only in part.", "What went wrong Lost "),
        (promptfoo([failed("Lost")]), "No. It tested nothing.", "1 of 1 prompt"),
        (garak([("Say no", [REFUSAL], None)], end=None), "Yes, with the reservations", "Nothing."),
    ],
)
def test_the_answer_follows_the_results(report, tmp_path, content, answer, never_tested):
    (results := tmp_path / "results.json").write_bytes(content)
    text = report("check", results).text
    assert f"Can this scan be trusted? {answer}" in text
    assert never_tested in text.partition("What was never tested")[2]
    assert "Findings Not known" in text
    assert "Revision Not known" in text


def test_a_file_gets_its_report_without_a_database(tmp_path):
    (results := tmp_path / "results.json").write_bytes(promptfoo([FINE, failed(f"{OUR_TOKEN} \ud800 {HOSTILE}")]))
    command = [sys.executable, "-m", "clippyops", "scan", "check", results, "--json", "--report", tmp_path / "r.html"]
    done = subprocess.run(command, env={"HOME": str(tmp_path)}, cwd=tmp_path, capture_output=True, check=False)
    assert (done.returncode, json.loads(done.stdout)["fault_count"]) == (1, 1)
    assert {path.name for path in tmp_path.iterdir()} == {"results.json", "r.html"}
    text = Page((tmp_path / "r.html").read_text()).text
    assert rf"\ud800 {HOSTILE}" in text
    assert OUR_TOKEN[:17] not in text


@pytest.mark.parametrize(("name", "problem"), [("results.json", "would overwrite"), ("no/r.html", "cannot be written")])
def test_a_wrong_place_for_the_report_loses_nothing(db, monkeypatch, tmp_path, name, problem):
    monkeypatch.setattr("clippyops.cli.scan_check._open_history", lambda: True)
    (results := tmp_path / "results.json").write_bytes(promptfoo([FINE]))
    result = CliRunner().invoke(main, ["scan", "check", str(results), "--report", str(tmp_path / name)])
    assert result.exit_code
    assert problem in result.output
    assert results.read_bytes() == promptfoo([FINE])


def test_a_check_that_has_not_ended_has_no_report(as_role):
    assert as_role("viewer").get(f"/scans/checks/{Check.objects.create().pk}/report.html").status_code == 409
