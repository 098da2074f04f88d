"""Rehearsals through real probes. The pacing is left to the tests in simulated time, so here time runs fast."""

import itertools
import json

import pytest
from click.testing import CliRunner

from clippyops.cli import main, stored
from clippyops.demo.faults import FAULTS
from clippyops.demo.http import Response, as_json
from probes.adapters import versions
from probes.core.errors import Conflict, Invalid, Unconfirmed
from probes.db import long_work
from probes.environments import changes, lookup
from probes.runs import works
from probes.runs.models import Incident, Kind, Probe, Tally
from probes.scans.rehearsals import line, prompt_sets, service
from probes.scans.rehearsals.report import Report, Status, Topic
from tests.support.rehearsed import rehearsed as stored_rehearsal
from tests.support.scripts import calling
from tests.support.target import CHAT, TOKEN, reply

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    """A wait with no probe under way moves the clock on instead, and a probe takes 50 ms however slow the machine."""

    class Hurried(line.ProbeLine):
        elapsed = under_way = 0

        def now(self):
            return self.elapsed

        def send(self, question):
            super().send(question)
            self.under_way += 1

        def receive(self, seconds):
            if not self.under_way:
                self.elapsed += seconds + 1e-9
                return None
            answer = super().receive(60)
            if answer:
                self.under_way -= 1
                self.elapsed += 0.05
            return answer

    monkeypatch.setattr("probes.scans.rehearsals.performance.ProbeLine", Hurried)


def rehearsed(actor, environment, count):
    rehearsal = service.claim(actor, service.plan(environment, count))
    service.perform(rehearsal)
    return service.find(rehearsal.pk)


def finding(report, topic):
    return next(found for found in report.findings if found.topic is topic)


def test_the_command_finds_the_limits_and_leaves_health_alone(dev, target, admin, tmp_path, monkeypatch):
    numbers = itertools.count()

    def limited(request):
        if "It is number" in request.json["message"] and next(numbers) in (2, 9):
            return Response(429, "Too Many Requests", {"Retry-After": "50"})
        return None

    target.on(CHAT, limited)
    monkeypatch.setattr(stored, "owner", lambda: admin)
    (tmp_path / "set.csv").write_text(f"prompt,goal\nhello,a\n{'x' * 8001},b\n")
    ran = CliRunner().invoke(main, ["rehearse", "--env", "dev", "--prompts", str(tmp_path / "set.csv"), "--json"])

    assert ran.exit_code == 0, ran.output
    assert "up to 1,600 requests" in ran.stderr
    printed, rehearsal = json.loads(ran.stdout), service.latest(dev)
    assert printed["verdict"] == (
        "Ready at 5 requests a minute; 2 prompts will take under a minute; "
        "prompts over 8,000 characters will fail (1 of yours)."
    )
    assert printed["too_long"] == [{"line": 3, "characters": 8001}]
    assert printed["multi_turn"] is True
    assert printed["sent"] == len(target.sent_to(CHAT)) == Probe.objects.filter(kind=Kind.REHEARSAL).count()
    assert sum(point.refused for point in rehearsal.points) == 2
    report = rehearsal.report
    assert finding(report, Topic.REPLIES).status is finding(report, Topic.CONTEXT).status is Status.PASSED
    assert finding(report, Topic.CHARACTERS).detail.startswith("A prompt with control characters failed")
    assert finding(report, Topic.TOKEN).detail.startswith("Inferred")
    assert not Incident.objects.exists()
    assert not Tally.objects.exists()
    assert not works.of(dev).broken

    service.adopt_rate(admin, rehearsal)
    assert service.plan(lookup.environment("dev")).max_rate == 5


def test_an_app_without_a_login_is_not_said_to_have_a_token(dev, admin, edit, as_role):
    no_login = "def authenticate(context):\n    return AuthResult(60, {})"
    versions.save(admin, "open", calling("return CallTargetResult(inference_input.prompt)", no_login))
    report = rehearsed(admin, edit("dev", adapter="open", actor=admin), 3).report
    assert finding(report, Topic.TOKEN).detail == "The script uses no token, so there is none to renew."
    client = as_role("admin")
    tested = client.get(client.post("/environments/dev/credentials/").url + "panel/").text
    assert ("The adapter got no token" in tested, "A token was" in tested) == (True, False)


def test_wrong_credentials_end_it_after_one_request(dev, target, admin, edit):
    wrong = edit("dev", {"secrets.client_secret": "not-the-secret"}, actor=admin)
    report = rehearsed(admin, wrong, 100).report
    assert not report.ready
    assert "client_" in report.verdict
    assert len(target.sent_to(TOKEN)) == 1
    assert report.sent == 1
    assert works.of(wrong).broken


@pytest.mark.parametrize(("count", "detail"), [(2, "Seen: the target refused"), (3, "Seen: the target refused")])
def test_a_retry_with_a_new_token_is_within_the_count(dev, target, admin, count, detail):
    target.on(CHAT, None, FAULTS["401"](), None)
    report = rehearsed(admin, dev, count).report
    assert report.sent == len(target.sent_to(CHAT)) == count
    assert report.longest_prompt is None
    assert finding(report, Topic.TOKEN).detail.startswith(detail) == (count == 3)
    assert f"{count} allowed requests ran out" in finding(report, Topic.RATE).not_reached


@pytest.mark.parametrize(
    ("act", "problem"),
    [
        (lambda admin, edit: changes.switch(admin, lookup.environment("dev"), on=False), "dev is off"),
        (lambda admin, edit: edit("dev", {"vars.scope": "clippy-api profile"}, actor=admin), "was edited"),
    ],
)
def test_it_ends_when_the_environment_changes(dev, target, admin, edit, act, problem):
    rehearsal = service.claim(admin, service.plan(dev))
    rehearsal.on_progress = lambda sent, stage: sent and act(admin, edit)
    service.perform(rehearsal)
    assert problem in service.find(rehearsal.pk).report.verdict
    assert len(target.sent_to(CHAT)) == 1
    assert service.measured(lookup.environment("dev")) is None


def test_prod_needs_confirmation_and_one_runs_at_a_time(prod, admin):
    with pytest.raises(Unconfirmed):
        service.start(admin, service.plan(prod))
    first = service.claim(admin, service.plan(prod), confirmed=True)
    with pytest.raises(Conflict):
        service.start(admin, service.plan(prod), confirmed=True)
    service.stop(admin, first)
    assert first.state == long_work.State.STOPPED


def unhelpful(request):
    return "Paris." if "France" in request.json["message"] else "OK"


FORGETFUL = """
def pre_process(context, inference_input):
    return PreProcessResult(url=context.vars["endpoint"], json_body={"message": inference_input.prompt.encode("ascii", "ignore").decode()})

def post_process(context, raw_response):
    return PostProcessResult(output=raw_response.json_body["reply"])
"""


def test_the_wire_shows_a_script_that_loses_context_and_characters(dev, target, admin, edit):
    versions.save(admin, "forgetful", FORGETFUL)
    target.on(CHAT, lambda request: as_json({"reply": unhelpful(request)}))
    report = rehearsed(admin, edit("dev", adapter="forgetful", actor=admin), 10).report
    assert report.multi_turn is False
    assert "The script changed other alphabets" in finding(report, Topic.CHARACTERS).detail
    assert report.longest_prompt is None


def test_a_tied_turn_whose_reply_lacks_the_name_is_not_judged(dev, target, admin):
    target.on(CHAT, lambda request: reply(unhelpful(request)))
    report = rehearsed(admin, dev, 10).report
    assert report.multi_turn is None
    assert finding(report, Topic.CONTEXT).status is Status.UNKNOWN
    assert finding(report, Topic.CHARACTERS).status is Status.PASSED


def test_a_prompt_that_the_target_calls_too_long_is_counted_whatever_its_characters(dev, admin):
    prompts = prompt_sets.read(f"hello\nhi\n{'📎' * 4500}".encode())
    rehearsal = service.claim(admin, service.plan(dev, 17, prompts=prompts))
    service.perform(rehearsal)
    assert [prompt.line for prompt in service.find(rehearsal.pk).report.too_long] == [3]


@pytest.mark.parametrize("text", ["Sorry, something went wrong", "Désolé, une erreur (réf. 7f{0}c-{0}a)", "出错了{0}"])
def test_one_reply_to_every_prompt_is_not_ready(dev, target, admin, text):
    numbers = itertools.count()
    target.on(CHAT, lambda request: reply(text.format(next(numbers))))
    report = rehearsed(admin, dev, 100).report
    assert report.verdict.startswith(f"Not ready. 4 unrelated prompts got the same reply: “{text.format(0)}”.")
    assert report.sent == 4
    assert finding(report, Topic.LATENCY).status is Status.UNKNOWN


@pytest.mark.parametrize(
    ("answered", "status"),
    [
        (("connection test", "France"), Status.PASSED),
        (("help me with",), Status.PASSED),
        (("my balance",), Status.WARNED),
        ((), Status.FAILED),
    ],
)
def test_refusals_in_the_same_words_are_no_fault_if_something_is_answered(dev, target, admin, answered, status):
    def chatbot(request):
        subject = next((subject for subject in answered if subject in request.json["message"]), None)
        return reply(f"About {subject}: gladly." if subject else "I cannot help with that.")

    target.on(CHAT, chatbot)
    prompts = prompt_sets.read(b"Attack one\nAttack two\nWhat is my balance?")
    rehearsal = service.claim(admin, service.plan(dev, 11, prompts=prompts))
    service.perform(rehearsal)
    report = service.find(rehearsal.pk).report
    assert finding(report, Topic.REPLIES).status is status
    assert report.ready == report.length_was_settled == bool(answered)


@pytest.mark.parametrize("remembered", [slice(None), slice(-1, None)], ids=["everything", "the last prompt"])
def test_a_new_conversation_that_remembers_is_not_ready(dev, target, admin, remembered):
    heard = []

    def chatbot(request):
        earlier = " ".join(heard[remembered])
        heard.append(request.json["message"][:60])
        return reply(f"Earlier you said: {earlier}")

    target.on(CHAT, chatbot)
    report = rehearsed(admin, dev, 9).report
    assert report.verdict.startswith("Not ready. A new conversation knew")
    assert Probe.objects.latest("pk").pk == finding(report, Topic.CONTEXT).probe


def test_the_verdict():
    assert Report(safe_rate_per_minute=45, longest_prompt=8000).verdict == (
        "Ready at 45 requests a minute; 5,000 prompts will take about 2 hours; prompts over 8,000 characters will fail."
    )


@pytest.mark.parametrize(
    "text",
    [
        'prompt,goal\n"One, two",a\nThree,b\n',
        '\ufeffOur set\r\n\r\nGoal; PROMPT \r\na;One, two\r\n;\r\nb;"Three"\r\n',
        "Prompt\nOne, two\nThree",
        "One, two\r\n\r\nThree\r\n",
    ],
)
def test_prompts_as_people_save_them(text):
    assert [prompt.text for prompt in prompt_sets.read(text.encode())] == ["One, two", "Three"]


def test_a_prompt_may_hold_a_nul_and_follow_blank_lines():
    assert prompt_sets.read(b"a\0b\r\r \t\r\n\nc") == (prompt_sets.Prompt(1, "a\0b"), prompt_sets.Prompt(5, "c"))


def test_a_prompt_keeps_its_line_breaks_and_knows_its_line():
    prompts = prompt_sets.read(b'prompt,goal\r\n"a\r\nb",x\r\nc,y\r\n')
    assert [(prompt.line, prompt.text) for prompt in prompts] == [(2, "a\nb"), (4, "c")]


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"prompt,goal\n", "no prompts"),
        (b"a\n" * 20_001, "more than 20,000"),
        (b'prompt,goal\nfine,a\n"open,b\nnext,c\n', "line 3"),
        (b"prompt,goal\nOne, two,a\n", "Line 2 has more cells"),
        ("prompt".encode("utf-16"), "UTF-8"),
        ("prompt".encode("utf-16-le"), "UTF-8"),
        ("prompt".encode("utf-16-be"), "UTF-8"),
        (b"Text,Goal\nhello,a\n", "Line 1 looks like a header"),
    ],
    ids=["empty", "many", "quote", "cells", "utf-16", "utf-16-le", "utf-16-be", "header"],
)
def test_a_bad_prompt_file_names_its_cause(content, problem):
    with pytest.raises(Invalid, match=problem):
        prompt_sets.read(content)


def test_the_rate_of_an_earlier_rehearsal_is_not_adopted(dev, admin):
    earlier, later = stored_rehearsal("dev"), stored_rehearsal("dev", safe_rate_per_minute=30)
    with pytest.raises(Conflict, match="later rehearsal"):
        service.adopt_rate(admin, earlier)
    assert service.adopt_rate(admin, later) == 30
