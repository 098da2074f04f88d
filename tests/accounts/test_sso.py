from urllib.parse import quote_plus

import pytest
from allauth.socialaccount.models import SocialAccount

from clippyops.accounts import tokens, users
from clippyops.accounts.models import User
from probes.audit.actors import SYSTEM, Role
from probes.audit.models import Entry
from tests.accounts.provider import CLIENT_SECRET, DISCOVERY, Provider


@pytest.fixture
def provider(db, settings):
    with Provider() as started:
        started.use(settings)
        yield started


@pytest.fixture
def token(provider):
    """That of ann, who has signed in as an operator."""
    provider.sign_in(groups=["ops"])
    return tokens.create(SYSTEM, users.find("ann"), "ci", 1, None, secrets_too=False)


def signed_in(page):
    return page.wsgi_request.user.username


def last_change():
    return Entry.objects.filter(action="user.changed").last().detail


@pytest.mark.parametrize(
    ("claim", "sent", "said"),
    [
        ("groups", {}, "sent no claim groups"),
        ("groups", {"groups": None}, "sent no claim groups"),
        ("groups", {"_claim_names": {"groups": "src1"}}, "above 200 in Entra ID"),
        ("groups", {"hasgroups": True}, "above 200 in Entra ID"),
        ("groups", {"groups": {"ops": {}}}, "not a list of names"),
        ("realm_access.roles", {}, "Keycloak keeps roles out of the ID token"),
    ],
)
def test_unknown_groups_let_nobody_in_and_take_nothing_away(provider, token, settings, claim, sent, said):
    settings.OIDC_GROUPS_CLAIM = claim
    page = provider.sign_in(**sent)
    assert page.status_code == 403
    assert said in page.text
    assert tokens.actor_for(token).role == Role.OPERATOR


def test_an_unset_role_mapping_takes_nothing_away(provider, token, settings):
    settings.OIDC_ROLES = {}
    assert "CLIPPYOPS_OIDC_ROLES" in provider.sign_in(groups=["ops"]).text
    assert tokens.actor_for(token).role == Role.OPERATOR


@pytest.mark.parametrize("groups", [[], ["sales"]])
def test_groups_without_a_role_end_the_tokens(provider, token, groups):
    assert provider.sign_in(groups=groups).status_code == 403
    assert tokens.actor_for(token) is None
    assert "was operator" in last_change()


def test_userinfo_does_not_hide_the_id_tokens_groups(provider, settings):
    settings.OIDC_GROUPS_CLAIM = "realm_access.roles"
    page = provider.sign_in(realm_access={"roles": ["ops"]}, userinfo={"sub": "sub-1", "realm_access": {}})
    assert signed_in(page) == "ann"


def test_a_change_of_role_gives_the_old_one(provider, token):
    provider.sign_in(groups=["red-team"])
    assert last_change() == "engineer, by their groups (was operator)"


def test_groups_demote_an_admin_only_once_there_is_another(provider):
    provider.sign_in(groups=["leads"])
    invited = users.add(SYSTEM, "invited", Role.ADMIN)
    assert "You stay an admin" in provider.sign_in(groups=["ops"]).text
    assert provider.sign_in(groups=[]).status_code == 403
    assert users.find("ann").role == Role.ADMIN
    users.set_password(invited, "a long password")
    provider.sign_in(groups=["ops"])
    assert users.find("ann").role == Role.OPERATOR


def test_the_same_sub_at_another_issuer_is_another_person(provider, token, settings):
    with Provider() as other:
        other.use(settings)
        assert signed_in(other.sign_in(groups=["red-team"])) == "ann-2"
    provider.use(settings)
    assert signed_in(provider.sign_in(groups=["ops"])) == "ann"


@pytest.mark.parametrize("with_id_token", [True, False])
def test_an_account_that_is_stored_under_its_bare_sub_is_kept(provider, settings, with_id_token):
    claims = {"userinfo": {"sub": "sub-1"}}
    user = User.objects.create(username="earlier", role=Role.OPERATOR, single_sign_on=True)
    if with_id_token:
        claims["id_token"] = {"sub": "sub-1", "iss": provider.issuer}
    SocialAccount.objects.create(user=user, provider="sso", uid="sub-1", extra_data=claims)
    if with_id_token:
        with Provider() as other:
            other.use(settings)
            assert signed_in(other.sign_in(groups=["ops"])) == "ann"
        provider.use(settings)
    for _ in range(2):
        assert signed_in(provider.sign_in(groups=["ops"])) == "earlier"


def test_userinfo_about_someone_else_signs_nobody_in(provider, token):
    page = provider.sign_in("sub-2", groups=["red-team"], userinfo={"sub": "sub-1"})
    assert "about different people" in page.text
    assert not page.wsgi_request.user.is_authenticated
    assert users.find("ann").role == Role.OPERATOR


def test_an_id_token_of_another_issuer_is_refused_and_logged(provider, caplog):
    assert provider.sign_in(groups=["ops"], iss="https://other.example").status_code == 403
    assert "Invalid issuer" in caplog.text


def test_a_document_may_name_another_issuer_only_when_its_own_address_is_set(provider, settings):
    provider.document["issuer"] = "https://public.example"
    assert "names another issuer, https://public.example" in provider.sign_in(groups=["ops"]).text
    provider.use(settings, provider.issuer + DISCOVERY)
    assert signed_in(provider.sign_in(groups=["ops"])) == "ann"


def test_an_issuer_may_end_in_a_slash(provider):
    provider.document["issuer"] += "/"
    assert signed_in(provider.sign_in(groups=["ops"])) == "ann"


def test_a_refused_client_secret_is_named_and_logged_without_its_value(provider, caplog):
    refusal = {"error": "invalid_client", "error_description": f"{CLIENT_SECRET} {quote_plus(CLIENT_SECRET)}"}
    assert "CLIPPYOPS_OIDC_CLIENT_SECRET" in provider.sign_in(token_answer=(401, refusal)).text
    assert "invalid_client" in caplog.text
    assert "the-dashboards" not in caplog.text


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ((200, {}), "lacks issuer, authorization_endpoint"),
        ((200, b""), "not a JSON object"),
        ((200, []), "not a JSON object"),
        ((404, {}), "cannot be reached"),
    ],
)
def test_an_unusable_discovery_document_is_explained(provider, answer, said):
    provider.answers[DISCOVERY] = answer
    page = provider.sign_in()
    assert page.status_code == 503
    assert said in page.text


@pytest.mark.parametrize("userinfo", [{"name": "no sub"}, ["a list"]])
def test_unreadable_userinfo_is_explained(provider, userinfo):
    assert "answer cannot be read" in provider.sign_in(groups=["ops"], userinfo=userinfo).text
