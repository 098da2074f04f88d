import csv
import io
import re
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from clippyops.accounts import links, tokens, users
from clippyops.accounts.models import ApiToken, Link
from clippyops.cli.people import ROLES
from probes.audit.actors import Role
from probes.audit.models import Entry
from probes.core.errors import Invalid, Refused
from tests.support.site import PASSWORD

TWICE = {"password1": PASSWORD, "password2": PASSWORD}


def sign_in(name, password):
    return Client().post("/accounts/login/", {"login": name, "password": password})


def test_the_cli_offers_every_role():
    assert tuple(Role.values) == ROLES


def test_an_invitation_works_once_and_only_on_post(as_role):
    invited = as_role("admin").post("/users/", {"username": " New.Person ", "role": "engineer"})
    link, client = re.search(r"/link/[\w-]+/", invited.text)[0], Client()
    assert client.get(link).status_code == 200
    assert client.post(link, {"password1": "password123", "password2": "password123"}).status_code == 400
    assert client.post(link, TWICE).url == "/"
    assert Client().post(link, TWICE).status_code == 404
    assert sign_in("NEW.person", PASSWORD).status_code == 302


def test_a_link_expires_and_a_new_one_replaces_it(people, admin):
    old, new = (links.for_user(admin, people["viewer"]) for _ in range(2))
    assert [Client().get(link).status_code for link in (old, new)] == [404, 200]
    Link.objects.update(expires_at=timezone.now())
    assert Client().get(new).status_code == 404


def test_the_first_admins_link_dies_with_the_first_user(db):
    link = links.for_first_admin()
    assert Client().post(links.for_first_admin(), TWICE | {"username": "first"}).url == "/"
    assert (Client().get(link).status_code, links.for_first_admin(), users.find("first").role) == (404, None, "admin")


def test_sign_in_is_throttled_and_audited(people):
    users.set_password(people["viewer"], PASSWORD)
    for _ in range(5):
        sign_in("viewer", "a wrong guess")
    sign_in("my password by mistake", "x")
    assert "Too many failed" in sign_in("viewer", PASSWORD).text
    assert [it.subject for it in Entry.objects.filter(action="sign_in_failed")] == ["viewer"] * 5 + ["(no such user)"]


def test_changing_a_password_ends_the_other_sessions(people, as_role):
    users.set_password(people["viewer"], PASSWORD)
    here, there = as_role("viewer"), as_role("viewer")
    new = {"new_password1": "another long one", "new_password2": "another long one"}
    assert here.post("/account/", new | {"old_password": "wrong"}).status_code == 400
    here.post("/account/", new | {"old_password": PASSWORD})
    assert [client.get("/").status_code for client in (here, there)] == [200, 302]
    assert [here.post("/account/", new | {"old_password": "wrong"}).status_code for _ in range(5)] == [400] * 4 + [409]


@pytest.mark.parametrize("change", [{"role": Role.OPERATOR, "active": True}, {"role": Role.ADMIN, "active": False}])
def test_the_last_admin_stays(people, admin, change):
    with pytest.raises(Refused, match="last admin"):
        users.change(admin, people["admin"], may_export_secrets=False, **change)
    users.add(admin, "second", Role.ADMIN)
    users.change(admin, people["admin"], may_export_secrets=False, **change)
    assert Entry.objects.last().subject == "admin"


def test_removing_a_user_ends_their_session_and_tokens(people, admin, as_role):
    client, token = as_role("viewer"), tokens.create(admin, people["viewer"], "t", 1, None, secrets_too=False)
    as_role("admin").post("/users/viewer/", {"action": "remove"})
    as_role("admin").post("/users/viewer/", {"action": "save"})
    assert (client.get("/").status_code, tokens.actor_for(token), users.find("viewer").is_active) == (302, None, True)


def test_a_token_is_a_digest_that_expires_and_can_be_revoked(people, admin, as_role):
    page = as_role("engineer").post("/account/", {"name": "ci", "days": 30, "role": "engineer"}).text
    token = re.search(r'id="once"[^>]*>(cops_[^<]+)', page)[1]
    assert token[18:] not in str(ApiToken.objects.values().get()) + as_role("engineer").get("/account/").text
    assert (tokens.actor_for(token).name, tokens.actor_for(token + "x")) == ("engineer", None)
    ApiToken.objects.update(expires_at=timezone.now())
    assert tokens.actor_for(token) is None
    ApiToken.objects.update(expires_at=timezone.now() + timedelta(days=1))
    as_role("engineer").post(f"/tokens/{token[5:17]}/revoke/")
    assert tokens.actor_for(token) is None


def test_a_token_is_never_above_its_owner_or_its_own_limit(people, admin):
    owner = people["operator"]
    users.change(admin, owner, role=Role.OPERATOR, may_export_secrets=True, active=True)
    full, narrow = (tokens.create(admin, owner, "t", 1, role, secrets_too=not role) for role in (None, Role.VIEWER))

    def rights():
        return [(it.role, it.may_export_secrets) for it in map(tokens.actor_for, (full, narrow))]

    assert rights() == [("operator", True), ("viewer", False)]
    users.change(admin, owner, role=Role.ENGINEER, may_export_secrets=False, active=True)
    assert rights() == [("engineer", False), ("viewer", False)]
    with pytest.raises(Invalid):
        tokens.create(admin, owner, "t", 1, Role.OPERATOR, secrets_too=False)


def test_the_audit_filters_and_downloads(dev, as_role):
    client = as_role("viewer")
    client.post("/environments/dev/act/", {"action": "off"})

    def actions(query):
        return [it.action for it in client.get(f"/audit/?{query}").context["entries"]]

    assert (actions("kind=denials"), actions("kind=sign-ins&actor=VIEW")) == (["denied"], ["signed_in"])
    assert (actions("text=client_secret+set"), actions("until=2020-01-01")) == (["environment.changed"], [])
    (row,) = csv.DictReader(io.StringIO(client.get("/audit.csv?kind=denials").getvalue().decode("utf-8-sig")))
    assert (row["actor"], row["subject"]) == ("viewer", "dev")
