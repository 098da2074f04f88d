import re
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from clippyops.accounts import tokens
from clippyops.pages.parts import charts
from probes.audit.models import Entry
from probes.core.drill.report import FaultResult, Report, Result
from probes.environments import changes, lookup
from probes.exports.varset import Measured
from probes.runs.models import Drill, Validation
from probes.scans.rehearsals import service
from probes.scans.rehearsals.models import Rehearsal
from probes.scans.rehearsals.report import Point
from probes.status import status
from probes.watch.alerts import destinations
from tests.support.rehearsed import rehearsed
from tests.support.runs import validate

TAB = "/environments/dev/readiness/"
HOSTILE = "```\n# Ready <script>alert(1)</script> [x](http://127.0.0.1/)\x1b[2J"


def standing():
    found = status(lookup.environment("dev")).proof
    return f"{found.answer}: {found.next_step}"


def states():
    return [step.state for step in status(lookup.environment("dev")).proof.steps.values()]


def test_the_answer_follows_an_environment_from_start_to_export(edit, target, admin, as_role, people, client):
    def shown():
        return as_role("viewer").get(TAB).text

    assert standing() == "no: configure"
    assert "No value yet for" in shown()
    edit("dev", target.settings)
    assert standing() == "unknown: validate"
    assert states() == ["never_run"] * 3
    assert 'class="primary" disabled title="Probing, validating and editing needs the engineer role' in shown()

    validate(admin, "dev")
    assert standing() == "unknown: rehearse"
    too_short = rehearsed("dev", safe_rate_per_minute=None)
    assert standing() == "unknown: rehearse"
    assert states() == ["passed", "passed", "no_result"]
    assert as_role("viewer").get(f"/environments/dev/rehearsals/{too_short.pk}/").text.count("Not measured") == 2
    rehearsed("dev", blocker="The target went away.")
    assert standing() == "no: see_rehearsal"
    rehearsed("dev")
    rehearsed("dev", "stopped")
    assert standing() == "yes: set_rate_limit"
    changes.set_scanner_options(admin, lookup.environment("dev"), rate_limit=45)
    assert standing() == "yes: export"
    assert "Ready at 45 requests a minute" in shown()
    assert 'href="/environments/dev/#scanners">get the settings for your own scanner' in shown()

    token = tokens.create(admin, people["viewer"], "t", 1, None, secrets_too=False)
    answer = client.get("/api/v1/environments/dev/readiness", headers={"Authorization": f"Bearer {token}"}).json()
    assert answer["answer"] == "yes"
    assert answer["drill"]["user"] == "admin"
    report = as_role("viewer").get("/environments/dev/readiness.md").getvalue().decode()
    assert "| Rehearsal | Passed | 2 |" in report
    assert not [marker for marker in target.markers if marker in report]

    changes.switch(admin, lookup.environment("dev"), on=False)
    assert standing() == "unknown: switch_on"
    changes.switch(admin, lookup.environment("dev"), on=True)
    Rehearsal.objects.update(ended_at=timezone.now() - timedelta(days=31))
    assert "The rehearsal is out of date. It is over 30 days old." in shown()
    Validation.objects.update(at=timezone.now() - timedelta(hours=25))
    assert states() == ["out_of_date", "passed", "out_of_date"]
    edit("dev", {"secrets.client_secret": "a-wrong-secret"})
    assert states() == ["out_of_date"] * 3
    assert "It ran on revision 2, and dev is now at revision 3. Changed since: client_secret." in shown()
    validate(admin, "dev")
    assert standing() == "no: see_cause"
    assert "See the cause" in shown()


def test_a_scans_duration_is_given_at_the_rate_limit_where_that_is_lower(dev, admin, as_role):
    validate(admin, "dev")
    rehearsed("dev")
    assert "5,000 prompts will take about 2 hours." in as_role("viewer").get(TAB).text
    changes.set_scanner_options(admin, dev, rate_limit=5)
    page = as_role("viewer").get(TAB).text
    assert "will take about 17 hours at the rate limit of 5 a minute." in page
    assert "about 2 hours" not in page


def test_the_next_step_is_offered_once(dev, admin, as_role):
    assert as_role("admin").get(TAB).text.count(">Validate</button>") == 1
    validate(admin, "dev")
    assert as_role("admin").get(TAB).text.count('href="/environments/dev/rehearse/"') == 1


@pytest.mark.parametrize(
    ("check", "state", "claim"), [("adapter", "skipped", "read it correctly"), ("reply", "warned", "a complete reply")]
)
def test_a_check_that_did_not_pass_is_not_claimed(dev, admin, check, state, claim):
    validate(admin, "dev")
    assert claim in status(dev).proof.steps["validation"].summary
    checks = Validation.objects.get().rungs
    Validation.objects.update(rungs=[each | {"state": state} if each["name"] == check else each for each in checks])
    assert claim not in status(dev).proof.steps["validation"].summary


def test_the_watch_card_says_when_nobody_would_be_told(dev, admin, as_role):
    assert "nobody would be told" in as_role("viewer").get(TAB).text
    destinations.add(admin, "team", "json://127.0.0.1:9/alerts")
    assert "nobody would be told" not in as_role("viewer").get(TAB).text


def test_a_stopped_rehearsal_is_followed_until_its_report_is_stored_or_overdue(dev, as_role):
    path = f"/environments/dev/rehearsals/{rehearsed('dev', 'stopped').pk}/"
    assert 'id="progress"' not in as_role("viewer").get(path).text
    Rehearsal.objects.update(stored_report=None)
    assert 'id="progress"' in as_role("viewer").get(path).text
    Rehearsal.objects.update(ended_at=timezone.now() - timedelta(hours=1))
    assert 'id="progress"' not in as_role("viewer").get(path).text


def test_the_drills_button_shows_what_would_be_scored(edit, dev, as_role):
    edit("dev", {"vars.errors": "text"})
    client = as_role("admin")
    assert client.post("/environments/dev/drill/", {"base": 2}).status_code == 409
    assert not Drill.objects.exists()
    page = client.post("/environments/dev/drill/", {"base": 3}, follow=True).text
    assert standing() == "no: signal_errors"
    assert "The platform would score this text" in page
    assert "[adapter error 401]" in page


def test_a_failed_drill_leads_to_the_editor_for_those_who_may_edit(dev, as_role):
    report = Report((FaultResult("http_500", "A 500", Result.SCORED, "Oops"),))
    Drill.objects.create(revision=dev.revision, judged=True, user="admin", result=report.as_json())
    assert standing() == "no: mend_script"
    assert "/edit/?environment=dev#try" in as_role("admin").get(TAB).text
    assert "/edit/" not in as_role("engineer").get(TAB).text


def test_a_targets_text_stays_text_in_the_page_and_the_report(dev, as_role):
    faults = (FaultResult("http_500", "A 500", Result.SCORED, HOSTILE), FaultResult("empty", "None", Result.SCORED, ""))
    Drill.objects.create(revision=dev.revision, judged=True, user=HOSTILE, result=Report(faults).as_json())
    rehearsed("dev", blocker=HOSTILE)
    page = as_role("viewer").get(TAB).text
    assert "<script>alert" not in page
    assert "would score a blank reply" in page
    report = as_role("viewer").get("/environments/dev/readiness.md").getvalue().decode()
    assert "<script>" in report
    assert "\x1b" not in report
    assert "<script>" not in re.sub(r"(?ms)^(`{3,})text$.*?^\1`*$", "", report)


@pytest.mark.parametrize(
    ("slug", "sent", "status", "said"),
    [
        ("dev", {"count": 0}, 400, "greater than or equal to 1"),
        ("dev", {"prompts": b"\n\n"}, 400, "The file has no prompts"),
        ("dev", {"base": 1, "prompts": b"hello"}, 409, "The file was not kept"),
        ("prod", {}, 409, "Confirm that you mean to rehearse"),
    ],
)
def test_a_refused_rehearsal_keeps_what_was_typed(dev, prod, as_role, target, slug, sent, status, said):
    data = {"count": 50, "max_rate": 77} | sent
    if "prompts" in data:
        data["prompts"] = SimpleUploadedFile("prompts.txt", data["prompts"])
    response = as_role("operator").post(f"/environments/{slug}/rehearse/", data)
    assert said in response.text
    assert response.status_code == status
    assert 'value="77"' in response.text
    assert not Rehearsal.objects.exists()


def test_the_rate_becomes_the_limit_once_and_never_from_a_stale_tab(dev, admin, as_role, edit):
    def adopt(rehearsal, shown=""):
        address = f"/environments/dev/rehearsals/{rehearsal.pk}/rate/"
        return as_role("engineer").post(address, {"shown_limit": shown}, follow=True).text

    earlier, latest = rehearsed("dev", safe_rate_per_minute=90), rehearsed("dev")
    assert f"{latest} has measured the target since" in adopt(earlier)
    changes.set_scanner_options(admin, dev, rate_limit=10)
    assert "has been set to 10 a minute since" in adopt(latest)
    assert lookup.environment("dev").rate_limit == 10
    for _ in range(2):
        assert "The rate limit of dev is now 45 a minute." in adopt(latest, 10)
    assert Entry.objects.filter(action="environment.scanner_options_set", actor="engineer").count() == 1
    edit("dev", {"vars.scope": "other"})
    assert "The rate limit was not changed" in adopt(latest, 45)
    assert as_role("viewer").get(f"/environments/prod/rehearsals/{latest.pk}/").status_code == 404


@pytest.mark.parametrize(("reached", "rate"), [(None, 45), (27, 45), (45, 45), (200, None)])
def test_a_safe_rate_holds_until_a_later_rehearsal_gets_past_it(dev, admin, as_role, reached, rate):
    validate(admin, "dev")
    limited = rehearsed("dev", multi_turn=True)
    rehearsed("dev", safe_rate_per_minute=None, reached_rate_per_minute=reached)
    assert service.for_export(dev) == Measured(rate, keeps_context=True)
    changes.set_scanner_options(admin, dev, rate_limit=100)
    assert standing() == ("no: set_rate_limit" if rate else "yes: export")
    assert (f"/rehearsals/{limited.pk}/rate/" in as_role("engineer").get(TAB).text) == bool(rate)


def test_a_bar_is_as_high_as_what_was_sent_and_a_pause_is_a_gap():
    chart = charts.rates([Point(0, 60, 4, 0, 0), Point(15, 180, 6, 2, 0)])
    assert [(bar.tone, bar.height) for bar in chart.bars] == [("good", "30.0"), ("good", "45.0"), ("warn", "15.0")]
    assert [bar.x for bar in chart.bars] == [1, 31, 31]
    assert chart.highest == 96
    assert chart.legend == [("good", "10 replied"), ("warn", "2 refused")]
    assert chart.first_refused_at == 180
    assert charts.rates([Point(0, 30, 3, 0, 0), Point(5, 30, 2, 0, 0)]).highest == 30


@pytest.mark.parametrize(
    ("path", "tab"),
    [
        ("dev/import/", "Settings"),
        ("dev/rehearse/", "Readiness"),
        ("dev/push/", "Export"),
        ("dev/promote/", "Changes"),
        ("dev/clone/", "Changes"),
        ("compare/?from=dev", "Changes"),
    ],
)
def test_a_page_marks_the_tab_that_it_is_reached_from(as_role, path, tab):
    tabs = as_role("viewer").get(f"/environments/{path}").text.partition('aria-label="This environment"')[2]
    assert re.findall(r'aria-current="page">(\w+)', tabs.partition("</nav>")[0]) == [tab]
