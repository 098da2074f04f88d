"""Whether an environment works, as Overview, the incidents, the status and the gate on exports tell it."""

from dataclasses import replace

import pytest

from clippyops.api import shapes
from clippyops.demo import environments as demo
from clippyops.demo import identity
from clippyops.demo.faults import FAULTS
from probes.adapters import versions
from probes.core.diagnosis.catalogue import CAUSES
from probes.core.scripts.script import Script
from probes.core.targets import bundled
from probes.core.turn.attempts import Ask
from probes.environments import lookup
from probes.environments.models import CachedAuth
from probes.exports import gate
from probes.runs import works
from probes.runs.history import incidents, upkeep
from probes.runs.models import Incident, Probe
from probes.runs.probes import start
from probes.status import status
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
    assert works.of(dev).state == "unknown"
    replied = probe(engineer, "dev")
    assert works.of(dev).state == "working"
    assert works.of(dev).probe.pk == replied["id"]
    assert works.of(edit("dev", {"vars.scope": "clippy-api email"})).state == "unknown"


def test_an_unrelated_edit_leaves_it_broken_everywhere_and_gets_no_credit(dev, engineer, edit, as_role):
    viewer = as_role("viewer")
    probe(engineer, "dev", "/fault 502")
    edited = edit("dev", {"vars.scope": "clippy-api email"})
    assert "No change since then bears on that" in shapes.environment(edited)["health"]["reason"]
    assert ">broken<" in card(viewer)
    assert "1 of 3 environments is broken" in viewer.get("/").text
    assert "Not ready" in viewer.get("/environments/dev/readiness/").text
    probe(engineer, "dev")
    again = probe(engineer, "dev", "/fault 502")
    assert "scope" not in again["last_fix"]
    assert "Fixed last time by" not in viewer.get(f"/probes/{again['id']}/").text


def test_a_change_that_bears_on_the_cause_leaves_it_unknown_until_a_probe_tells(dev, engineer, edit, target, as_role):
    endpoint = dev.revision.vars["endpoint"]
    probe(engineer, "dev", "/fault 502")
    found = works.of(edit("dev", {"vars.endpoint": f"{endpoint}2"}))
    assert (found.state, found.cause) == ("unknown", None)
    assert "Changed since the last failure (app_unavailable): endpoint." in card(as_role("viewer"))
    assert "is broken" not in as_role("viewer").get("/").text
    assert works.of(edit("dev", {"vars.endpoint": endpoint})).broken
    probe(engineer, "dev")
    assert status(lookup.environment("dev")).headline == "It works."


def test_an_address_that_is_kept_as_a_secret_bears_on_an_outage(dev, engineer, edit):
    endpoint = dev.revision.vars["endpoint"]
    edit("dev", {"secrets.endpoint": endpoint})
    probe(engineer, "dev", "/fault 502")
    assert works.of(edit("dev", {"vars.quiet_tools": "search", "secrets.client_id": "another"})).broken
    assert works.of(edit("dev", {"secrets.endpoint": f"{endpoint}2"})).state == "unknown"


@pytest.mark.parametrize(("name", "state"), [("host", "unknown"), ("greeting", "broken")])
def test_of_an_uploaded_scripts_vars_only_its_address_bears_on_an_outage(dev, admin, edit, target, name, state):
    source = calling("""
        body = {"message": context.vars["greeting"]}
        context.http.post("http://" + context.vars["host"] + "/api/chat", json=body)
        raise_target_error("failed")
    """)
    versions.save(admin, "mine", source)
    edit("dev", {"vars.host": target.url.removeprefix("http://"), "vars.greeting": "hello"}, adapter="mine")
    target.on(CHAT, FAULTS["502"]())
    assert probe(admin, "dev")["diagnosis"]["cause"] == "app_unavailable"
    assert works.of(edit("dev", {f"vars.{name}": "localhost"})).state == state


@pytest.mark.parametrize(
    ("code", "bearing"),
    [
        ("client_secret_wrong", {"secrets.client_secret", "vars.auth_url"}),
        ("scope_missing", {"secrets.client_secret", "vars.auth_url", "vars.endpoint", "vars.scope", "expect.scope"}),
        ("route_missing", {"vars.endpoint", "connection.proxy"}),
        ("connection_refused", {"vars.auth_url", "vars.endpoint", "connection.proxy"}),
        ("model_failed", {"vars.endpoint"}),
        ("body_invalid", {"vars.endpoint", "vars.extra_fields"}),
    ],
)
def test_the_catalogue_tells_which_settings_bear_on_a_cause(code, bearing):
    addresses = {"vars.auth_url", "vars.endpoint"}
    others = {"tier", "secrets.client_secret", "vars.scope", "vars.extra_fields", "expect.scope", "connection.proxy"}
    found = {it for it in addresses | others if CAUSES[code].may_be_mended_by(it, is_address=it in addresses)}
    assert found == bearing


def test_after_a_credentials_test_passes_the_secret_is_no_longer_blamed(dev, engineer, target, as_role):
    validate(engineer, "dev")
    set_client(target, secret="a-new-secret")
    try_credentials(engineer)
    set_client(target, secret=SECRET)
    try_credentials(engineer)
    for path in ("/", "/environments/dev/", "/environments/dev/readiness/", "/environments/dev/export/"):
        page = as_role("viewer").get(path).text
        assert CAUSES["client_secret_wrong"].summary not in page
        assert "The incident ends when the target accepts a probe." in page
    set_client(target, secret="another-secret")
    try_credentials(engineer)
    assert works.of(dev).broken


def test_a_validation_that_fails_without_an_incident_is_broken_though_prompts_get_replies(dev, engineer, edit, as_role):
    environment = edit("dev", {"expect.audience": "another-api"})
    assert not validate(engineer, "dev")["passed"]
    probe(engineer, "dev")
    assert works.of(environment).broken
    assert "1 of 3 environments is broken" in as_role("viewer").get("/").text


def test_an_unrelated_edit_does_not_mend_a_validation_that_failed_without_an_incident(dev, engineer, edit, as_role):
    edit("dev", {"expect.audience": "another-api"})
    assert not validate(engineer, "dev")["passed"]
    edited = edit("dev", {"vars.quiet_tools": "search"})
    probe(engineer, "dev")
    found = works.of(edited)
    assert (found.state, found.standing, found.validation) == ("broken", "unvalidated", None)
    assert found.reason.endswith("No change since then bears on that.")
    assert "1 of 3 environments is broken" in as_role("viewer").get("/").text
    assert works.of(edit("dev", {"expect.audience": ""})).state == "unknown"
    assert validate(engineer, "dev")["passed"]
    assert works.of(edit("dev", {"vars.quiet_tools": "mail"})).state == "unknown"


def test_a_validation_that_met_an_outage_must_be_repeated_but_is_not_broken_after_it(dev, engineer, target, as_role):
    target.on(CHAT, FAULTS["502"]())
    validate(engineer, "dev")
    target.on(CHAT, None)
    probe(engineer, "dev")
    found = status(dev)
    assert (found.headline, found.works.standing, found.next_step) == ("It works.", "failing", "validate")
    assert "is broken" not in as_role("viewer").get("/").text


def test_a_card_shows_no_row_that_has_nothing_to_say(dev, engineer, as_role):
    assert "<dt>" not in card(as_role("viewer"))
    probe(engineer, "dev")
    assert "<strong>It works.</strong>" in card(as_role("viewer"))
    assert card(as_role("viewer")).count("<dt>") == 1


def test_a_credentials_test_that_warns_leaves_the_card_broken(dev, engineer, edit, as_role):
    environment = edit("dev", {"vars.scope": "profile"})
    failed = probe(engineer, "dev")
    assert try_credentials(engineer)["warnings"]
    assert works.of(environment).probe.pk == failed["id"]
    assert "badge good" not in card(as_role("viewer"))


def test_a_draft_that_replies_leaves_the_card_broken(dev, admin, as_role):
    probe(admin, "dev", "/fault 502")
    draft = Script("mine", calling('return CallTargetResult(output="hello")'))
    assert probe(admin, "dev", draft=draft, confirmed=True)["outcome"] == "ok"
    assert works.of(dev).broken
    assert "badge good" not in card(as_role("viewer"))


def test_a_cached_token_does_not_end_the_incident_of_a_revoked_secret(dev, engineer, target, as_role):
    validate(engineer, "dev")
    set_client(target, secret="a-new-secret")
    with_fresh_token(engineer)
    assert probe(engineer, "dev")["outcome"] == "ok"
    assert open_causes() == ["client_secret_wrong"]
    assert "on a cached token does not count" in as_role("viewer").get("/troubleshooting/").text
    with pytest.raises(gate.NotValidated, match="client_secret_wrong"):
        gate.gate(dev)

    set_client(target, secret=SECRET)
    with_fresh_token(engineer)
    assert open_causes() == []
    assert works.of(dev).standing == "validated"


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
    assert works.of(dev).state == ("unknown" if tested else "broken")
    assert probe(engineer, "dev")["attempts"][0]["token"] == "cached"
    assert works.of(dev).broken is not tested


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
    assert works.of(dev).state == "working"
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
    incidents.note_probes([(lost, None)])
    assert lost.cause == "probe_interrupted"
    assert works.of(dev).state == "working"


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
        "reason": works.of(dev).reason,
        "cause": "app_unavailable",
        "probe": failed["id"],
    }


def test_the_card_does_not_say_never_of_a_push_without_an_answer(dev, as_role):
    dev.platform_records.create(subject="adapter", action="create", result="sent", revision=dev.revision.number)
    shown = card(as_role("viewer"))
    assert "unknown" in shown


def test_a_good_probe_ends_a_blip_that_refused_a_good_token(dev, engineer, target):
    validate(engineer, "dev")
    target.on(CHAT, FAULTS["401"]())
    assert probe(engineer, "dev")["diagnosis"]["cause"] == "token_valid_but_rejected"
    assert "credentials" not in works.of(dev).standing_reason
    target.on(CHAT, None)
    probe(engineer, "dev")
    assert works.of(dev).standing == "validated"


def test_an_incident_of_the_first_release_is_judged_by_its_cause(dev, engineer, target):
    probe(engineer, "dev")
    set_client(target, secret="a-new-secret")
    with_fresh_token(engineer)
    Incident.objects.update(failed_steps="")
    probe(engineer, "dev")
    assert works.of(dev).broken
    Incident.objects.update(cause="prompt_too_long")
    assert not works.of(dev).broken


def test_an_incidents_card_has_the_targets_own_advice(dev, engineer, as_role):
    cause = probe(engineer, "dev", "/fault 401")["diagnosis"]["cause"]
    (story,) = incidents.stories(incidents.ongoing())
    advice = bundled.target("clippy").advice[cause]
    assert story.fix == f"{CAUSES[cause].fix} {advice}"
    assert advice[:20] in as_role("viewer").get(f"/troubleshooting/{story.episode.pk}/").text


def test_the_practice_help_stays_while_an_environment_points_at_the_practice_target(admin, operator, edit, target):
    demo.fill(target.url)
    assert f"`{identity.CLIENT_SECRET}`" in probe(operator, "prod", confirmed=True)["diagnosis"]["fix"]
    edit("prod", {"secrets.client_secret": "somebody's-own"}, actor=operator)
    assert identity.CLIENT_SECRET in probe(operator, "prod", confirmed=True)["diagnosis"]["fix"]
    assert demo.fill(target.url) == ["dev", "staging"]  # which leaves the edit alone
    edit("prod", {"vars.endpoint": "http://127.0.0.1:1/api/chat"}, actor=admin)
    assert identity.CLIENT_SECRET not in probe(operator, "prod", confirmed=True)["diagnosis"]["fix"]
    assert edit("prod", {"vars.endpoint": f"{target.url}/api/chat"}, actor=admin).demo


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
