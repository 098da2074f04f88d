"""Health, as Overview, the incidents, the status and the gate on exports tell it."""

from dataclasses import replace

import pytest

from clippyops.api import shapes
from clippyops.demo import environments as demo
from clippyops.demo import identity
from clippyops.demo.faults import FAULTS
from probes.core.diagnosis.catalogue import CAUSES
from probes.core.scripts.script import Script
from probes.core.targets import bundled
from probes.core.turn.attempts import Ask
from probes.environments import lookup
from probes.environments.models import CachedAuth
from probes.exports import gate
from probes.exports.models import PlatformLink
from probes.runs.history import incidents, upkeep
from probes.runs.models import Incident, Probe
from probes.runs.probes import start
from probes.runs.status import health, validation
from tests.support.runs import probe, validate
from tests.support.scripts import calling
from tests.support.target import CHAT, SECRET, TOKEN

TOO_LONG = "x" * 9_000


def with_fresh_token(actor):
    ask = Ask("hello", attempts=1, fresh_token=True)
    return start.probe(actor, lookup.environment("dev"), ask, start.Options()).wait()


def try_credentials(actor):
    return start.try_credentials(actor, lookup.environment("dev"), start.Options()).wait()


def set_client(target, **changed):
    clients = target.provider.clients
    clients[identity.CLIENT_ID] = replace(clients[identity.CLIENT_ID], **changed)


def open_causes():
    return [incident.cause for incident in incidents.ongoing()]


def card(client):
    return client.get("/").text.partition('id="card-dev"')[2].partition("</section>")[0]


def test_health_is_unknown_until_this_revision_replies(dev, engineer, edit):
    assert health.of(dev).state == "unknown"
    replied = probe(engineer, "dev")
    assert health.of(dev).state == "working"
    assert health.of(dev).probe.pk == replied["id"]
    assert health.of(edit("dev", {"vars.scope": "clippy-api email"})).state == "unknown"


def test_an_earlier_revisions_failure_does_not_count(dev, engineer, edit, as_role):
    probe(engineer, "dev", "/fault 502")
    assert not health.of(edit("dev", {"vars.scope": "clippy-api email"})).broken
    assert "No probe of this revision" in card(as_role("viewer"))


def test_a_credentials_test_that_warns_leaves_the_card_broken(dev, engineer, edit, as_role):
    environment = edit("dev", {"vars.scope": "profile"})
    failed = probe(engineer, "dev")
    assert try_credentials(engineer)["warnings"]
    assert health.of(environment).probe.pk == failed["id"]
    assert "badge good" not in card(as_role("viewer"))


def test_a_draft_that_replies_leaves_the_card_broken(dev, admin, as_role):
    probe(admin, "dev", "/fault 502")
    draft = Script("mine", calling('return CallTargetResult(output="hello")'))
    assert probe(admin, "dev", draft=draft, confirmed=True)["outcome"] == "ok"
    assert health.of(dev).broken
    assert "badge good" not in card(as_role("viewer"))


def test_a_cached_token_does_not_end_the_incident_of_a_revoked_secret(dev, engineer, target, as_role):
    validate(engineer, "dev")
    set_client(target, secret="a-new-secret")
    with_fresh_token(engineer)
    assert probe(engineer, "dev")["outcome"] == "ok"
    assert open_causes() == ["client_secret_wrong"]
    assert "used a cached token does not count" in as_role("viewer").get("/troubleshooting/").text
    with pytest.raises(gate.NotValidated, match="client_secret_wrong"):
        gate.gate(dev)

    set_client(target, secret=SECRET)
    with_fresh_token(engineer)
    assert open_causes() == []
    assert validation.of(dev).status == "validated"


def test_a_cause_that_either_request_can_meet_waits_for_the_one_that_met_it(dev, engineer, target):
    probe(engineer, "dev")
    target.on(TOKEN, FAULTS["429"](), None)
    cause = with_fresh_token(engineer)["diagnosis"]["cause"]
    assert CAUSES[cause].step != "token"
    probe(engineer, "dev")
    assert open_causes() == [cause]
    with_fresh_token(engineer)
    assert open_causes() == []


@pytest.mark.parametrize("tested", [True, False])
def test_the_token_of_a_credentials_test_ends_an_incident_only_once_a_probe_uses_it(dev, engineer, target, tested):
    probe(engineer, "dev")
    set_client(target, secret="a-new-secret")
    try_credentials(engineer)
    set_client(target, secret=SECRET)
    if tested:
        try_credentials(engineer)
    assert health.of(dev).broken
    assert probe(engineer, "dev")["attempts"][0]["token"] == "cached"
    assert health.of(dev).broken is not tested


def test_a_fresh_token_ends_its_incident_though_the_app_is_down(dev, engineer, target):
    set_client(target, secret="a-new-secret")
    probe(engineer, "dev")
    set_client(target, secret=SECRET)
    CachedAuth.objects.all().delete()
    probe(engineer, "dev", "/fault 502")
    assert open_causes() == ["app_unavailable"]


def test_a_cut_reply_shows_that_the_request_was_accepted_but_not_that_replies_are_whole(dev, engineer):
    for prompt in ("/fault 429", "/fault cut", "/fault guardrail"):
        probe(engineer, "dev", prompt)
    assert open_causes() == ["stream_cut"]


@pytest.mark.parametrize(
    ("prompt", "cause"),
    [(TOO_LONG, "prompt_too_long"), ("/fault guardrail", "content_filtered")],
    ids=["long", "filtered"],
)
def test_a_fault_of_one_prompt_is_counted_and_explained_but_opens_no_incident(dev, engineer, as_role, prompt, cause):
    probe(engineer, "dev")
    assert probe(engineer, "dev", prompt)["diagnosis"]["cause"] == cause
    assert not Incident.objects.exists()
    assert health.of(dev).state == "working"
    page = as_role("viewer").get("/troubleshooting/").text
    section = page.partition('aria-label="Faults of single prompts"')[2].partition("</section>")[0]
    assert f'?cause={cause}">1 time' in section
    assert CAUSES[cause].summary in section


def test_a_fault_of_one_prompt_ends_no_incident(dev, engineer):
    probe(engineer, "dev", "/fault 502")
    for prompt in (TOO_LONG, " "):
        probe(engineer, "dev", prompt)
    assert open_causes() == ["app_unavailable"]


def test_our_own_interruption_says_nothing_about_the_target(dev, engineer):
    probe(engineer, "dev")
    lost = Probe.objects.create(environment=dev, revision=dev.revision, user="engineer", due_at=dev.revision.created_at)
    upkeep.end_orphans()
    lost.refresh_from_db()
    incidents.note_probe(lost)
    assert lost.cause == "probe_interrupted"
    assert health.of(dev).state == "working"


def test_an_outage_leads_the_card_and_the_status_line_but_leaves_the_validation(dev, engineer, as_role):
    validate(engineer, "dev")
    failed = probe(engineer, "dev", "/fault 502")
    client = as_role("viewer")
    assert ">broken<" in card(client)
    assert ">validated<" not in card(client)
    assert f'href="/probes/{failed["id"]}/">See the cause' in card(client)
    status_line = client.get("/environments/dev/").text.partition('id="status"')[2].partition("</p>")[0]
    assert '<span class="badge bad">broken<' in status_line
    shape = shapes.environment(dev)
    assert shape["status"] == "validated"
    assert shape["health"] == {
        "state": "broken",
        "reason": health.of(dev).reason,
        "cause": "app_unavailable",
        "probe": failed["id"],
    }


def test_the_card_does_not_say_never_of_a_push_without_an_answer(dev, as_role):
    PlatformLink.objects.create(environment=dev, unanswered_revision=dev.revision.number)
    shown = card(as_role("viewer"))
    assert "A push had no clear answer" in shown
    assert "Never" not in shown


def test_a_good_probe_ends_a_blip_that_refused_a_good_token(dev, engineer, target):
    validate(engineer, "dev")
    target.on(CHAT, FAULTS["401"]())
    assert probe(engineer, "dev")["diagnosis"]["cause"] == "token_valid_but_rejected"
    assert "credentials" not in validation.of(dev).reason
    target.on(CHAT, None)
    probe(engineer, "dev")
    assert validation.of(dev).status == "validated"


def test_an_incident_of_the_first_release_is_judged_by_its_cause(dev, engineer, target):
    probe(engineer, "dev")
    set_client(target, secret="a-new-secret")
    with_fresh_token(engineer)
    Incident.objects.update(failed_steps="")
    probe(engineer, "dev")
    assert health.of(dev).broken
    Incident.objects.update(cause="prompt_too_long")
    assert not health.of(dev).broken


def test_an_incidents_card_has_the_targets_own_advice(dev, engineer, as_role):
    cause = probe(engineer, "dev", "/fault 401")["diagnosis"]["cause"]
    (story,) = incidents.stories(incidents.ongoing())
    advice = bundled.target("clippy").advice[cause]
    assert story.fix == f"{CAUSES[cause].fix} {advice}"
    assert advice[:20] in as_role("viewer").get(f"/troubleshooting/{story.episode.pk}/").text


def test_only_a_demo_environment_is_told_the_practice_secret(db, operator, edit, target):
    demo.fill(target.url)
    assert f"`{identity.CLIENT_SECRET}`" in probe(operator, "prod", confirmed=True)["diagnosis"]["fix"]
    edit("prod", {"secrets.client_secret": "somebody's-own"}, actor=operator)
    assert identity.CLIENT_SECRET not in probe(operator, "prod", confirmed=True)["diagnosis"]["fix"]


@pytest.mark.parametrize(
    ("code", "stops_every_prompt", "transient"),
    [
        ("client_secret_wrong", True, False),
        ("quota_exhausted", True, False),
        ("route_missing", True, False),
        ("rate_limited", False, True),
        ("app_unavailable", False, True),
        ("context_exceeded", False, False),
    ],
)
def test_the_catalogue_tells_whether_to_go_on(code, stops_every_prompt, transient):
    assert CAUSES[code].stops_every_prompt is stops_every_prompt
    assert CAUSES[code].transient is transient


def test_no_transient_cause_is_also_said_to_need_mending_or_to_belong_to_a_prompt():
    assert {cause.reach for cause in CAUSES.values() if cause.transient} == {"unknown"}
