import re

import pytest

from probes.core.errors import Invalid
from probes.environments import changes, lookup
from probes.runs.models import Probe
from tests.support.runs import probe, validate
from tests.support.target import SECRET


def post(client, environment, **fields):
    form = {"base": environment.revision.number, "tier": environment.tier, "adapter": environment.revision.version_id}
    return client.post(f"/environments/{environment.slug}/", form | fields)


def test_the_page_says_who_set_a_secret_and_never_what_it_is(dev, as_role, target):
    page = as_role("admin").get("/environments/dev/").text
    assert "</span> by admin" in page
    assert not [marker for marker in target.markers if marker in page]


def test_a_refused_form_keeps_what_was_typed_but_not_the_secret(dev, as_role):
    typed = {"vars.endpoint": "chat.example.com", "vars.audience": "kept", "secrets.client_secret": "typed-secret"}
    response = post(as_role("engineer"), dev, **typed, new_secret="extra", new_secret_value="other-typed-secret")
    assert response.status_code == 400
    assert all(text in response.text for text in ("scheme is missing", 'value="chat.example.com"', 'value="kept"'))
    assert "typed-secret" not in response.text


def kept(response):
    return {"kept_secrets": re.search(r'name="kept_secrets" value="([^"]+)"', response.text)[1]}


def test_confirming_a_destination_saves_the_secrets_that_were_typed_before(dev, as_role):
    client, moved = as_role("admin"), {"vars.endpoint": "https://new.example.com/api/chat", "new_secret": "extra"}
    asked = post(client, dev, **moved, **{"secrets.client_secret": "typed-secret"}, new_secret_value="typed-secret-2")
    again = post(client, dev, **moved, **kept(asked))
    assert "Send the stored secrets" in again.text
    assert "typed-secret" not in asked.text + again.text + str(dict(client.session))
    assert post(as_role("engineer"), dev, **moved, **kept(again)).status_code == 400
    post(client, dev, **moved, **kept(again), confirmed="on")
    secrets = lookup.environment("dev").revision.config().secrets
    assert (secrets["client_secret"], secrets["extra"]) == ("typed-secret", "typed-secret-2")


def test_a_kept_secret_gives_way_to_a_new_value_or_to_remove(dev, as_role):
    client = as_role("admin")
    typed = {"secrets.client_id": "first", "secrets.client_secret": "first-secret"}
    refused = post(client, dev, **typed, **{"vars.endpoint": "no-scheme"})
    post(client, dev, **kept(refused), **{"secrets.client_secret": "second-secret", "remove.secrets.client_id": "on"})
    assert lookup.environment("dev").revision.config().secrets == {"client_secret": "second-secret"}


@pytest.mark.parametrize(("key", "ticked"), [("opensesame", "on"), ("k8Zq3vB7xW2mN5pL", "")])
def test_a_secret_url_is_never_shown_again(dev, as_role, key, ticked):
    client, tick = as_role("admin"), {"hide.vars.endpoint": ticked}
    asked = post(client, dev, **tick, **{"vars.endpoint": f"https://new.example.com/{key}/chat"})
    saved = client.get(post(client, dev, **tick, **kept(asked), **{"vars.endpoint": ""}, confirmed="on").url)
    assert key not in asked.text + saved.text + client.get("/environments/dev/revisions/").text
    assert key in lookup.environment("dev").revision.config().secrets["endpoint"]


def test_a_blank_secret_keeps_its_value_and_remove_removes_it(dev, as_role):
    post(as_role("engineer"), dev, **{"secrets.client_secret": "", "remove.secrets.client_id": "on"})
    assert lookup.environment("dev").revision.config().secrets == {"client_secret": SECRET}


@pytest.mark.parametrize(
    ("name", "typed", "warned"),
    [("client_secret", "letmein", True), ("client_secret", "Mk7pw9x", False), ("client_id", "short", False)],
)
def test_a_secret_that_cannot_be_masked_is_saved_with_a_warning(dev, as_role, name, typed, warned):
    client = as_role("engineer")
    page = client.get(post(client, dev, **{f"secrets.{name}": typed}).url).text
    assert (f"{name} is like an ordinary word" in page) == warned
    assert lookup.environment("dev").revision.config().secrets[name] == typed


def test_a_conflict_shows_both_peoples_changes(dev, as_role, edit):
    edit("dev", {"vars.scope": "theirs"})
    response = post(as_role("engineer"), dev, **{"vars.scope": "", "vars.audience": "mine"})
    assert response.status_code == 409
    assert all(text in response.text for text in ('value="theirs"', 'value="mine"', 'name="base" value="3"'))


def test_a_key_can_be_added_by_hand(dev, as_role):
    post(as_role("engineer"), dev, new_var="region", new_var_value="a\r\nb")
    assert lookup.environment("dev").revision.vars["region"] == "a\nb"


def test_a_suggested_url_is_filled_in(dev, as_role, engineer, edit, target):
    edit("dev", {"vars.auth_url": target.provider.issuer})
    page = as_role("engineer").get(f"/environments/dev/?suggested={probe(engineer, 'dev')['id']}").text
    assert f'value="{target.vars["auth_url"]}"' in page


def test_switching_the_active_environment_is_personal_and_redirects_no_form(dev, prod, as_role, people):
    client = as_role("operator")
    moved = client.post("/activate/", {"environment": "prod", "here": "/environments/dev/probe/"})
    assert (moved.url, as_role("admin").get("/probe/").url) == ("/environments/prod/probe/", "/environments/dev/probe/")
    result = client.post("/environments/dev/probe/", {"prompt": "hello"}, follow=True)
    assert result.context["probe"].environment.slug == "dev"
    assert client.post("/activate/", {"environment": "dev", "here": "https://example.com/"}).url == "/"


def test_a_refused_probe_keeps_its_prompt(dev, as_role, operator):
    changes.switch(operator, dev, on=False)
    response = as_role("engineer").post("/environments/dev/probe/", {"prompt": "keep me"})
    assert (response.status_code, "keep me" in response.text, "operator switched it off" in response.text) == (
        409,
        True,
        True,
    )


@pytest.mark.parametrize(
    ("setting", "typed"),
    [
        ("vars.auth_url", "https://me:hunter2-hunter2@sso.example.com/token"),
        ("vars.auth_url", "https://sso.example.com/token?client_secret=hunter2-hunter2"),
        ("vars.audience", "see hunter2-hunter2"),
        ("connection.ca_bundle", "-----BEGIN PRIVATE KEY-----\nhunter2-hunter2"),
    ],
)
def test_a_credential_in_a_plain_field_is_refused_and_not_sent_back(dev, as_role, setting, typed):
    response = post(as_role("admin"), dev, **{setting: typed, "secrets.client_secret": "hunter2-hunter2"})
    assert (response.status_code, "hunter2" in response.text) == (400, False)


def test_promoting_another_adapter_says_first_what_that_removes(dev, prod, edit, as_role):
    edit("dev", adapter="openai")
    page = as_role("operator").get("/environments/dev/promote/?to=prod")
    assert page.context["dropped"] == ["vars.auth_url", "secrets.client_id", "secrets.client_secret"]
    assert "Promoting the adapter removes what openai v1 does not read" in page.text


def test_promote_tells_a_var_that_is_not_set_from_a_blank_one(dev, prod, edit, as_role):
    edit("dev", {"vars.extra": "x"})
    page = as_role("operator").get("/environments/dev/promote/?to=prod").text
    assert (">not set<" in page, ">blank<" in page) == (True, False)


@pytest.mark.parametrize("name", ["key", "subscription-key", "x-api-key", "sig"])
def test_a_credential_in_a_query_is_refused(edit, name):
    with pytest.raises(Invalid, match="credentials in it"):
        edit("dev", {"vars.endpoint": f"https://chat.example.com/?monkey=1&{name}=abc"})
    assert edit("dev", {"vars.endpoint": "https://chat.example.com/?monkey=1"}).revision.number == 2


@pytest.mark.parametrize("check", ["validate", "credentials"])
def test_a_stale_page_tests_nothing(dev, edit, as_role, check):
    edit("dev", {"vars.scope": "theirs"})
    response = as_role("engineer").post(f"/environments/dev/{check}/", {"base": 2})
    assert response.status_code == 409
    assert "this page shows revision 2" in response.text
    assert not Probe.objects.exists()


def test_a_result_says_when_a_revision_was_saved_while_it_ran(dev, edit, as_role, engineer):
    panel = f"/probes/{validate(engineer, 'dev')['id']}/panel/"
    assert "This tested revision" not in as_role("engineer").get(panel).text
    edit("dev", {"vars.scope": "theirs"})
    assert "This tested revision 2" in as_role("engineer").get(panel).text


def test_a_new_secret_outweighs_remove(dev, as_role):
    client = as_role("engineer")
    saved = post(client, dev, **{"secrets.client_secret": "a-new-secret", "remove.secrets.client_secret": "on"})
    assert lookup.environment("dev").revision.config().secrets["client_secret"] == "a-new-secret"
    assert "both a new value and Remove ticked" in client.get(saved.url).text


def test_remove_removes_a_var_whose_value_was_left_alone(dev, edit, as_role):
    post(as_role("engineer"), edit("dev", {"vars.extra": "x"}), **{"vars.extra": "x", "remove.vars.extra": "on"})
    assert "extra" not in lookup.environment("dev").revision.vars


@pytest.mark.parametrize(
    "fields",
    [
        {"new_var": "endpoint", "new_var_value": "https://example.com/"},
        {"vars.audience": "typed", "new_var": "audience", "new_var_value": "other"},
        {"new_secret": "client_secret", "new_secret_value": "another-secret"},
    ],
)
def test_adding_a_name_in_use_is_refused(dev, as_role, fields):
    response = post(as_role("admin"), dev, **fields)
    assert "of this name above" in response.text
    assert fields.get("new_var_value", "") in response.text
    assert lookup.environment("dev").revision.number == 2


@pytest.mark.parametrize(
    ("slug", "action", "asks"), [("dev", "archive", True), ("prod", "off", True), ("dev", "off", False)]
)
def test_archiving_and_switching_off_prod_ask_first(as_role, slug, action, asks):
    client, path = as_role("operator"), f"/environments/{slug}/act/"
    assert ('id="confirmation"' in client.post(path, {"action": action, "ask": ""}).text) == asks
    assert bool(lookup.environment(slug).why_closed) != asks
    client.post(path, {"action": action})
    assert lookup.environment(slug).why_closed


def test_a_stale_tab_does_not_remove_newer_platform_credentials(as_role):
    client = as_role("admin")

    def store(tsg_id):
        page = client.post("/platform/", {"client_id": "id", "client_secret": "secret", "tsg_id": tsg_id}, follow=True)
        return {"forget": re.search(r'name="forget" value="(.+?)"', page.text)[1]}

    stale, fresh = store("1"), store("2")
    assert client.post("/platform/", stale).status_code == 409
    assert client.get("/platform/").context["stored"].tsg_id == "2"
    assert client.post("/platform/", fresh, follow=True).context["stored"] is None
