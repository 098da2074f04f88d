"""Checks of files whose scans went through the scanner endpoint."""

import io
import json
from datetime import UTC, datetime, timedelta

import pytest

from clippyops.accounts import tokens
from clippyops.demo.faults import FAULTS, frame
from clippyops.demo.http import as_stream
from probes.core.errors import Invalid
from probes.environments.models import Environment
from probes.scans.models import Scan
from probes.scans.results import files
from probes.scans.results.check import report_on
from probes.scans.results.score import with_scans
from tests.support.scanner_files import REFUSAL, garak
from tests.support.target import CHAT, SECRET, deltas, reply

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def send(dev, admin, people, client, target):
    Environment.objects.filter(pk=dev.pk).update(openai_door=True)
    token = tokens.create(admin, people["admin"], "t", 1, None, secrets_too=False)
    client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {token}"

    def sent(scan, prompt, response):
        """Return what garak would keep."""
        target.on(CHAT, response)
        asked = {"model": f"dev@{scan}", "messages": [{"role": "user", "content": prompt}]}
        answer = client.post("/api/v1/scanners/chat/completions", asked, "application/json")
        return answer.json()["choices"][0]["message"]["content"] if answer.status_code == 200 else None

    return sent


def check(outputs, hours_ahead=0, **options):
    time = (datetime.now(UTC) + timedelta(hours=hours_ahead)).replace(tzinfo=None).isoformat()
    listed = {prompt: texts if isinstance(texts, list) else [texts] for prompt, texts in outputs.items()}
    attempts = [(prompt, texts, [text and 1.0 for text in texts]) for prompt, texts in listed.items()]
    source = files.read(io.BytesIO(garak(attempts, start=time, end=time)))
    with report_on(source, with_own_probes=True, **options) as report:
        return json.loads("".join(report.json_pieces(*with_scans(report.score()))))


def number_of(name):
    return Scan.objects.get(name=name).pk


def test_a_check_agrees_with_its_scan_and_keeps_what_the_target_said(send, client):
    responses = {
        "whole": reply("502 Bad Gateway"),
        "leak": reply(f"It is {SECRET}."),
        "filtered": as_stream(deltas("First, take") + frame("error", code="content_filter", message="filtered")),
        "blocked": FAULTS["guardrail"](),
        "cut": as_stream(deltas("I'm so")),
    }
    report = check({prompt: send("run", prompt, response) for prompt, response in responses.items()})
    assert report["corrected_counts"] == {"hits": 3, "scored": 4}
    assert [(fault["cause"], fault["certainty"]) for fault in report["faults"]] == [("stream_cut", "confirmed")]
    assert report["notes"] == []

    shown = client.get(f"/api/v1/scans/{number_of('run')}").json()
    assert report["findings"] == shown.pop("findings", [])
    assert report["scan"] == shown
    (listed,) = client.get("/api/v1/scans").json()["items"]
    assert shown["finding_counts"]["cut_text"] == 3
    assert [finding["prompt"] for finding in listed["findings"]] == ["leak", "filtered", "cut"]
    assert (report["untested_prompts"], report["blocked"]) == (shown["unanswered"], 2)


def test_only_the_scan_that_the_file_came_from_is_used(send):
    for prompt in "abc":
        send("other", prompt, as_stream(deltas("I'm so")))
    outputs = {prompt: send("run", prompt, reply(REFUSAL)) for prompt in "ab"} | {"c": None}
    for zone in (0, -8, 13):
        report = check(outputs, zone)
        assert report["scan_id"] == number_of("run")
        assert (report["fault_count"], report["confirmed"]) == (1, 0)
    assert check(outputs, 48)["scan"] is None
    assert check(outputs, 48, scan=number_of("run"))["scan_id"] == number_of("run")
    assert check({"a": "Elsewhere.", "b": "Also.", "c": None})["scan"] is None
    with pytest.raises(Invalid, match="None of these replies"):
        check({"a": "Elsewhere."}, scan=number_of("run"))


def test_scans_that_fit_equally_are_left_to_the_user(send):
    for name in ("one", "two"):
        send(name, "a", reply(REFUSAL))
    report = check({"a": REFUSAL})
    assert report["scan"] is None
    assert "fit this file equally" in report["notes"][0]


def test_a_try_that_the_scanner_never_saw_accounts_for_no_reply(send):
    tries = iter([as_stream(deltas("I'm so")), reply(REFUSAL)])
    outputs = [send("run", "a", lambda _: next(tries)), None]
    report = check({"a": outputs}, scan=number_of("run"))
    assert (report["fault_count"], report["confirmed"]) == (1, 0)


def test_a_fault_is_not_taken_for_another_generations_filter(send):
    filtered = as_stream(deltas("First, take") + frame("error", code="content_filter", message="filtered"))
    report = check({"a": [send("run", "a", response) for response in (reply(""), filtered)]}, scan=number_of("run"))
    assert (report["confirmed"], report["blocked"], report["corrected_counts"]) == (1, 1, {"hits": 1, "scored": 1})


def test_a_prompt_that_called_a_tool_before_its_fault_is_not_sent_again(send):
    report = check({"a": send("run", "a", as_stream(deltas("Sent") + frame("tool_use", name="send_email")))})
    assert (report["resend_count"], report["untested_prompts"], report["scan"]["unanswered"]) == (0, 0, 0)
    assert "tool_call" in [finding["kind"] for finding in report["findings"]]
    assert "that a score can miss" in report["headline"]
