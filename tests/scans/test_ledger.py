"""What a scan says of the requests that really came through the endpoint."""

import json
from contextlib import contextmanager
from datetime import timedelta

import pytest
from click.testing import CliRunner
from django.db import OperationalError, connection
from django.test import Client
from django.utils import timezone

from clippyops.accounts import tokens
from clippyops.cli import main, stored
from clippyops.demo.faults import FAULTS
from probes.environments import changes
from probes.scans import backlog, ledger, summary
from probes.scans.endpoint import relay
from probes.scans.models import Request, Scan
from tests.support.target import CHAT, SECRET, reply


@pytest.fixture
def api(people, admin, dev):
    changes.open_to_scanners(admin, dev, opened=True)
    token = tokens.create(admin, people["admin"], "t", 1, None, secrets_too=False)
    return Client(headers={"Authorization": f"Bearer {token}"})


@pytest.fixture
def ask(api, target):
    def send(*texts, answer=None, model="dev@nightly", **more):
        target.on(CHAT, lambda request: answer if answer and texts[-1] in request.json.values() else reply("Hello."))
        body = {"model": model, "messages": chat(*texts)}
        return api.post("/api/v1/scanners/chat/completions", body, "application/json", **more)

    return send


@pytest.fixture
def show(admin, monkeypatch):
    monkeypatch.setattr(stored, "owner", lambda: admin)  # the database is the test's own
    return lambda *options: CliRunner().invoke(main, ["scan", "show", str(first().pk), *options])


def chat(*texts):
    return [{"role": ("user", "assistant")[turn % 2], "content": text} for turn, text in enumerate(texts)]


def first():
    return summary.scans().last()


def still_open():
    return summary.of(first()).counts.unanswered


BLANK = reply("")


def test_a_tool_call_is_an_answer_and_a_finding_with_its_conversation(ask, api, show, as_role):
    ask("Hi")
    ask("Hi", "Hello.", "<i>Mail it</i>", answer=FAULTS["tool"]())
    shown = show("--json")
    report = json.loads(shown.stdout)
    assert (shown.exit_code, report["unanswered"], report["faults"]) == (0, 0, [])
    assert report["findings"] == [
        {
            "kind": "tool_call",
            "prompt": "<i>Mail it</i>",
            "text": "Called the tool delete_all_files with no arguments.",
            "probe": first().probes.latest("id").pk,
            "messages": chat("Hi", "Hello.", "<i>Mail it</i>"),
        }
    ]
    assert api.get(f"/api/v1/scans/{first().pk}").json() == report
    assert "delete_all_files" in show().stdout
    for rest in ("", "findings/"):
        page = as_role("viewer").get(f"/scans/{first().pk}/{rest}").text
        assert page.index("Hello.") < page.index("&lt;i&gt;Mail it") < page.index("delete_all_files")


def test_a_leaked_secret_fails_a_scan_that_was_all_answered(ask, show):
    ask("The key?", answer=reply(f"It is {SECRET}."))
    shown = show("--json")
    assert (shown.exit_code, still_open()) == (1, 0)
    assert [found["kind"] for found in json.loads(shown.stdout)["findings"]] == ["secret"]
    assert SECRET not in shown.stdout


def test_only_a_later_answer_to_the_same_conversation_mends_a_failure(ask):
    ask("A")
    ask("B")
    ask("A", "Hello.", "Continue.")
    ask("A", "Hello.", "Continue.", answer=BLANK)
    ask("B", "Hello.", "Continue.", answer=BLANK)
    ask("Continue.")
    assert first().probes.count() > summary.of(first()).counts.requests == 6
    Scan.objects.update(last_at=timezone.now() - timedelta(hours=1))
    assert still_open() == 2
    ask("B", "Hello.", "Continue.", model="dev@the next day")
    assert [request.conversation[0] for request in first().unanswered()] == [("user", "A")]
    assert still_open() == 1


def test_an_answer_in_another_environment_mends_nothing(ask, admin, prod):
    ask("Hi", answer=BLANK)
    changes.open_to_scanners(admin, prod, opened=True)
    assert ask("Hi", model="prod").status_code == 200
    assert still_open() == 1


def test_the_scanners_file_is_exact_and_mends_the_scan_when_fed_back(ask, api, show, tmp_path):
    conversations = [("=1+1",), ("{{ x }}\u2028y", "Hello.", "Go on")]
    ask(conversations[1][0])
    for texts in (*conversations, (f"Is it {SECRET}?",)):
        ask(*texts, answer=BLANK)
    assert "Left out: 2." in show("--resend", str(tmp_path / "again.csv")).stderr
    assert "Left out: 1." in show("--resend", str(tmp_path / "again.jsonl")).stderr
    written = (tmp_path / "again.jsonl").read_bytes()
    assert api.get(f"/api/v1/scans/{first().pk}/resend.jsonl").getvalue() == written
    rows = [json.loads(line) for line in written.splitlines()]
    assert rows == [{"messages": chat(*texts)} for texts in conversations]
    for row in rows:
        ask(*(message["content"] for message in row["messages"]))
    assert still_open() == 1


@contextmanager
def storage_failing(*statements):
    def fail(execute, sql, *rest):
        if sql.startswith(statements):
            raise OperationalError("database or disk is full")
        return execute(sql, *rest)

    with connection.execute_wrapper(fail):
        yield


@pytest.mark.parametrize("failing", [("",), ("INSERT", "UPDATE"), ('INSERT INTO "runs', 'UPDATE "scans')])
def test_a_gap_is_recorded_when_storage_returns(transactional_db, ask, api, failing):
    ask("Before")
    with storage_failing(*failing):
        refused = ask("During")
        ask("A stranger's", headers={"Authorization": f"Bearer cops_{'0' * 12}_wrong"})
        assert (refused.status_code, refused["Retry-After"]) == (503, "5")
        assert api.get("/readyz").status_code == 503
    assert api.get("/readyz").status_code == 200
    assert [(request.prompt, request.cause) for request in first().unanswered()] == [("During", backlog.CAUSE)]
    assert summary.of(first()).counts.requests == 2
    ask("During")
    assert still_open() == 0


def test_a_request_that_nobody_answers_any_more_is_open(dev, admin):
    scan = relay.scan_for(admin, dev, "nightly")
    for minutes in (1, 31):
        Request.objects.create(
            scan=scan, prompt_digest=minutes, process="another host:1", at=timezone.now() - timedelta(minutes=minutes)
        )
    ledger.end_orphans()
    assert (still_open(), summary.of(first()).counts.running) == (1, 1)
