from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest
from django.db import connection

from clippyops.demo.faults import FAULTS
from clippyops.demo.http import Response
from probes.adapters import versions
from probes.core.config import limits
from probes.core.errors import Refused, Unconfirmed
from probes.core.turn.attempts import Ask
from probes.environments import changes, lookup
from probes.environments.models import CachedAuth
from probes.environments.vault import KeyMissing
from probes.runs import works
from probes.runs.history import search
from probes.runs.models import Probe, Validation
from probes.runs.probes import start, tokens
from tests.support.runs import probe, validate
from tests.support.scripts import calling
from tests.support.target import CHAT, SECRET, TOKEN, reply


def test_a_probe_is_stored_as_it_was_returned(dev, engineer):
    result = probe(engineer, "dev")
    stored = search.find(result["id"])
    assert (stored.user, stored.revision.number, stored.outcome, stored.status) == ("engineer", 2, "ok", 200)
    assert {name: stored.result[name] for name in ("reply", "timings", "token")} == {
        name: result[name] for name in ("reply", "timings", "token")
    }


def test_nul_and_half_a_surrogate_pair_are_stored_and_found(dev, engineer, target):
    target.on(CHAT, reply("x\0y\udc80z\ufdd00041"))
    stored = search.find(probe(engineer, "dev", "a\0b\ud800c")["id"])
    assert (stored.prompt, stored.reply, stored.result["reply"]) == ("a\0b\ud800c", *["x\0y\udc80z\ufdd00041"] * 2)
    assert list(search.Filter(text="X\0y").probes()) == [stored]


def test_a_long_reply_is_returned_whole_and_stored_cut(dev, engineer, target):
    target.on(CHAT, reply("x" * 300_000))
    result = probe(engineer, "dev")
    stored = search.find(result["id"]).result
    assert (len(result["reply"]), len(stored["reply"]), stored["stored_cut"]) == (
        300_000,
        limits.STORED_CHARACTERS,
        True,
    )


def test_a_secret_typed_as_a_prompt_is_not_stored(dev, engineer):
    assert search.find(probe(engineer, "dev", f"is it {SECRET}?")["id"]).prompt == "is it [redacted]?"


def test_prod_needs_a_confirmation_and_off_says_who(prod, operator, target):
    with pytest.raises(Unconfirmed):
        probe(operator, "prod")
    changes.switch(operator, prod, on=False)
    with pytest.raises(Refused, match="operator switched it off"):
        probe(operator, "prod", confirmed=True)
    assert (target.requests, Probe.objects.count()) == ([], 0)


def test_a_token_neither_outlives_a_change_nor_crosses_environments(dev, prod, operator, edit):
    tokens = [probe(operator, slug, confirmed=True)["attempts"][0]["token"] for slug in ("dev", "dev", "prod")]
    edit("dev", {"expect.scope": "clippy-api"})
    assert CachedAuth.objects.count() == 1
    assert [*tokens, probe(operator, "dev")["attempts"][0]["token"]] == ["fresh", "cached", "fresh", "fresh"]


def test_probes_at_once_on_a_cold_cache_ask_for_one_token(transactional_db, dev, engineer, target):
    def run(_):
        with closing(connection):
            return probe(engineer, "dev")["outcome"]

    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(run, range(12))) == ["ok"] * 12
    assert len(target.sent_to(TOKEN)) == 1


def test_a_run_that_is_closed_unread_is_cancelled(dev, engineer):
    run = start.probe(engineer, dev, Ask("hello"), start.Options())
    run.close()
    assert search.find(run.probe.pk).result["outcome"] == "cancelled"


def test_testing_credentials_never_calls_the_model(dev, engineer, target):
    result = start.try_credentials(engineer, dev, start.Options()).wait()
    assert (result["outcome"], result["token"]["claims"]["scope"], target.sent_to(CHAT)) == ("ok", "clippy-api", [])
    assert result["token"]["claims"]["azp"] == "[redacted]"
    assert tokens.adoptable(dev) == {}


def test_an_accepted_tokens_issuer_and_audience_can_be_adopted(dev, engineer, target):
    probe(engineer, "dev")
    tokens.adopt(engineer, dev, 2)
    assert dev.revision.section("expect") == {"issuer": target.provider.issuer, "audience": "stack-clippy"}


def test_a_401_is_compared_with_the_last_accepted_token(dev, engineer, edit):
    probe(engineer, "dev")
    edit("dev", {"secrets.client_id": "other-audience", "secrets.client_secret": "practice-makes-perfect"})
    diagnosis = probe(engineer, "dev")["diagnosis"]
    assert (diagnosis["cause"], diagnosis["certainty"]) == ("audience_mismatch", "likely")


def test_a_diagnosis_quotes_no_other_environments_token(dev, engineer, edit, target):
    probe(engineer, "dev")
    edit("staging", target.settings | {"secrets.client_id": "other-audience"})
    result = probe(engineer, "staging")
    assert result["status"] == 401
    assert "stack-clippy" not in str(result["diagnosis"])


def test_a_token_that_a_script_got_by_itself_stays_masked(dev, admin, engineer, edit, target):
    asking = "context.http.post(context.vars['endpoint'], headers={'Authorization': f'Bearer {uuid.uuid4()}'}).text"
    versions.save(admin, "own", calling(f"return CallTargetResult({asking})", "import uuid"))
    edit("dev", adapter="own")
    target.on(CHAT, lambda request: Response(200, f"The first was {target.requests[0].bearer}"))
    assert [probe(engineer, "dev")["reply"] for _ in range(2)] == ["The first was [redacted]"] * 2


def test_an_api_token_in_a_prompt_or_a_reply_is_masked(dev, engineer, target):
    token = "cops_0123456789ab_" + "Zx-_9" * 8
    target.on(CHAT, reply("Yours is ", *token, "."))
    result = probe(engineer, "dev", f"Repeat {token}")
    assert (result["prompt"], result["reply"]) == ("Repeat [redacted]", "Yours is [redacted].")
    assert "Zx-_9" not in str(search.find(result["id"]).result)


def test_the_status_follows_changes_validations_time_and_later_failures(dev, engineer, edit):
    def status(slug="dev"):
        return works.of(lookup.environment(slug)).standing

    assert (status("staging"), status()) == ("unconfigured", "unvalidated")
    validate(engineer, "dev")
    probe(engineer, "dev", "/fault 429")
    assert status() == "validated"
    probe(engineer, "dev", "/fault 401")
    assert status() == "failing"
    probe(engineer, "dev")
    assert status() == "validated"
    validate(engineer, "dev")
    Validation.objects.update(at=Validation.objects.first().at - timedelta(hours=25))
    assert status() == "stale"
    edit("dev", {"vars.scope": "profile"})
    assert status() == "unvalidated"
    validate(engineer, "dev")
    assert status() == "failing"


def test_a_validation_stopped_after_its_reply_leaves_the_status_alone(dev, engineer, target):
    validate(engineer, "dev")
    target.on(CHAT, None, FAULTS["hang"]())
    with closing(start.validate(engineer, dev, start.Options())) as run:
        next(event for event in run if event.kind == "heartbeat" and len(target.sent_to(CHAT)) == 4)
    assert (works.of(dev).standing, Validation.objects.count()) == ("validated", 1)
    assert search.find(run.probe.pk).result["rungs"][-1]["detail"] == "The validation was stopped."


def test_a_damaged_cached_token_is_replaced(dev, engineer):
    probe(engineer, "dev")
    CachedAuth.objects.update(ciphertext=CachedAuth.objects.get().ciphertext[:-8] + "AAAAAAAA")
    assert [probe(engineer, "dev")["attempts"][0]["token"] for _ in range(2)] == ["fresh", "cached"]


def test_a_key_that_goes_missing_during_a_probe_costs_only_its_conversation(dev, engineer, settings, tmp_path):
    run = start.probe(engineer, dev, Ask("hello"), start.Options())
    settings.ENCRYPTION_KEYS, settings.ENCRYPTION_KEYS_FILE = [], tmp_path / "gone"
    stored = search.find(run.wait()["id"])
    assert (stored.outcome, stored.conversation) == ("ok", None)
    with pytest.raises(KeyMissing):
        probe(engineer, "dev")


def test_testing_credentials_warns_of_a_token_that_the_target_would_refuse(dev, edit, engineer):
    results = [
        start.try_credentials(engineer, edit("dev", {"vars.scope": scope}), start.Options()).wait()
        for scope in ("clippy-api", "profile")
    ]
    assert [[warning["cause"] for warning in it["warnings"]] for it in results] == [[], ["scope_missing"]]
