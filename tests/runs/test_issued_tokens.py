import time
from importlib import import_module

import jwt
import pytest
from django.apps import apps
from django.utils import timezone

from probes.core.turn.tokens import MemoryIssuedTokens, lifetime, redactor_for
from probes.core.wire.redaction import MASK
from probes.environments.models import IssuedToken
from probes.environments.tokens import StoredIssuedTokens
from probes.runs.history import upkeep
from tests.support.runs import probe, validate
from tests.support.target import CHAT, reply


@pytest.mark.parametrize("replaced_by", ["validation", "edit", "upgrade"])
def test_a_token_that_has_been_replaced_stays_masked(dev, engineer, target, edit, replaced_by):
    probe(engineer, "dev")
    old = target.provider.tokens[0]
    if replaced_by == "upgrade":
        IssuedToken.objects.all().delete()
        import_module("probes.environments.migrations.0003_keep_cached_tokens").keep_cached_tokens(apps, None)
    if replaced_by == "edit":
        edit("dev", {"expect.audience": "stack-clippy"})
    else:
        validate(engineer, "dev")
    target.on(CHAT, reply("It was ", old))
    result = probe(engineer, "dev", f"Is it {old}")
    assert len(target.provider.tokens) == 2
    assert result["reply"] == f"It was {MASK}"
    assert old[-24:] not in str(result) + str(IssuedToken.objects.values_list())


def test_turns_without_a_database_mask_each_others_tokens(turn, target):
    resources = {"issued": MemoryIssuedTokens()}
    turn(target.config(), around=resources)
    target.on(CHAT, reply(target.provider.tokens[0]))
    assert turn(target.config(), around=resources).result["reply"] == MASK


def test_the_tokens_of_a_day_of_watching_stay_masked():
    issued = MemoryIssuedTokens()
    for number in range(96):
        issued.keep({"header": f"Bearer day-long/token-{number:03}"}, 60)
    redactor = redactor_for({}, issued.unexpired())
    assert redactor.reply("day-long/token-000 day-long%2Ftoken-001") == f"{MASK} {MASK}"


def test_only_the_newest_are_kept_and_only_until_they_expire(dev, monkeypatch):
    monkeypatch.setattr("probes.environments.tokens.MOST_KEPT", 3)
    issued = StoredIssuedTokens(dev.revision)
    for number in range(5):
        issued.keep({"number": number}, 60)
    assert sorted(auth["number"] for auth in issued.unexpired()) == [2, 3, 4]
    IssuedToken.objects.update(expires_at=timezone.now())
    assert issued.unexpired() == []
    upkeep.apply_retention()
    assert not IssuedToken.objects.exists()


def test_a_token_outlives_the_time_that_its_script_caches_it():
    token = jwt.encode({"exp": int(time.time()) + 7200}, "k" * 32)
    assert 7200 < lifetime({"access_token": token}, ttl=0) < 8000
    assert lifetime({"access_token": "an-opaque-token"}, ttl=60) == 60 + 86_400
