import csv
import io
import re
from datetime import timedelta

import pytest
from click.testing import CliRunner
from django.test import Client
from django.utils import timezone

from clippyops.accounts import links, tokens, users
from clippyops.accounts.models import ApiToken, Link
from clippyops.cli import main, stored
from clippyops.cli.people import ROLES
from probes.audit.actors import Role
from probes.audit.models import Entry
from probes.core.errors import Invalid, NotFound, Refused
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
    failures = Entry.objects.filter(action="sign_in_failed").order_by("id")
    assert [entry.subject for entry in failures] == ["viewer"] * 5 + ["(no such user)"]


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
    second = users.add(admin, "second", Role.ADMIN)
    invitation = links.for_user(admin, second)
    with pytest.raises(Refused, match="last admin"):
        users.change(admin, people["admin"], may_export_secrets=False, **change)
    Client().post(invitation, TWICE)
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


def test_an_admins_token_is_refused_rather_than_lowered(people, admin):
    with pytest.raises(Invalid, match="operator at most"):
        tokens.create(admin, people["admin"], "t", 1, Role.ADMIN, secrets_too=False)
    assert not people["admin"].tokens.exists()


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


def test_a_new_password_ends_an_unused_link(people, admin):
    path = links.for_user(admin, people["viewer"])
    opened = links.find(path.split("/")[2])
    users.set_password(people["viewer"], PASSWORD)
    assert Client().get(path).status_code == 404
    links.for_user(admin, people["viewer"])
    with pytest.raises(NotFound):
        links.redeem(opened, "", "another long one")


def test_an_expired_token_or_invitation_says_so_wherever_it_is_listed(people, admin, as_role, monkeypatch):
    monkeypatch.setattr(stored, "owner", lambda: admin)  # the test's database needs no preparing
    tokens.create(admin, people["admin"], "ci", 1, None, secrets_too=False)
    links.for_user(admin, users.add(admin, "newcomer", Role.VIEWER))

    def saying(word):
        shown = {path: as_role("admin").get(path).text for path in ("/account/", "/users/")}
        shown |= {group: CliRunner().invoke(main, [group, "list"]).output for group in ("token", "user")}
        return [place for place, text in shown.items() if re.search(rf"[>( ]{word}[<)\n]", text)]

    assert saying("expired") == []
    assert saying("invited") == ["/users/", "user"]
    for model in (ApiToken, Link):
        model.objects.update(expires_at=timezone.now())
    assert saying("expired") == ["/account/", "/users/", "token"]
    assert saying("needs a link") == ["/users/", "user"]


def open_row(client, user):
    """The fields that the Users page would send for this user."""
    row = client.get("/users/").text.partition(f'id="user-{user.pk}"')[2]
    return {"seen": re.search(r'name="seen" value="([^"]*)"', row)[1], "role": user.role, "action": "save"}


@pytest.mark.parametrize(
    ("meanwhile", "rights"),
    [
        ({"role": "viewer", "secrets": "on"}, "viewer, may export secrets"),
        ({"role": "operator"}, "operator, may not export secrets"),
        ({"action": "remove"}, "removed"),
    ],
)
def test_save_on_a_page_left_open_undoes_nothing(people, admin, as_role, meanwhile, rights):
    users.change(admin, people["operator"], role=Role.OPERATOR, may_export_secrets=True, active=True)
    client = as_role("admin")
    left_open = open_row(client, people["operator"]) | {"secrets": "on"}
    as_role("admin").post("/users/operator/", meanwhile)
    assert "was changed in the meantime" in client.post("/users/operator/", left_open, follow=True).text
    assert users.find("operator").rights == rights


def test_remove_on_a_page_left_open_removes_and_gives_no_role_back(people, as_role):
    client = as_role("admin")
    left_open = open_row(client, people["operator"])
    client.post("/users/operator/", left_open | {"role": "viewer"})
    client.post("/users/operator/", left_open | {"action": "remove"})
    assert not users.find("operator").is_active
    assert users.find("operator").role == Role.VIEWER


def test_a_change_is_audited_once_with_the_old_rights(people, as_role):
    client = as_role("admin")
    fields = open_row(client, people["viewer"]) | {"role": "operator", "secrets": "on"}
    client.post("/users/viewer/", fields)
    assert "nothing to change" in client.post("/users/viewer/", fields, follow=True).text
    entry = Entry.objects.get(action="user.changed")
    assert entry.detail == "operator, may export secrets (was viewer, may not export secrets)"
