"""The editor's and the keys form's answers, without a browser."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from probes.adapters import versions
from probes.environments import changes
from tests.support.scripts import script

SOURCE = script("api_key")
EDIT = "/adapters/mine/1/edit/"


@pytest.fixture
def client(as_role, admin):
    versions.save(admin, "mine", SOURCE)
    return as_role("admin")


def fields_of(page):
    """Return what a browser would send from the keys form."""
    rows = page.context["rows"]
    fields = [field for form in (rows.management_form, *rows) for field in form]
    return {field.html_name: field.value() for field in fields if field.value() not in (None, False)}


@pytest.mark.parametrize("path", [EDIT, "/adapters/new/", "/adapters/clippy/1/edit/"])
def test_another_adapters_name_is_refused_however_often_it_is_sent(client, admin, path):
    versions.save(admin, "theirs", script("naive"))
    typed = {"name": " Theirs", "source": SOURCE + "# typed\n", "base": 1, "save": ""}
    refused = client.post(path, typed)
    assert "There is an adapter theirs already" in refused.text
    assert "# typed" in refused.text
    assert client.post(path, typed | {"base": refused.context["form"]["base"].value()}).status_code == 409
    assert versions.find("theirs").number == 1


def test_a_draft_is_saved_after_someone_elses_version_only_when_sent_again(client, admin):
    versions.save(admin, "mine", SOURCE + "# theirs\n")
    typed = {"name": "mine", "source": SOURCE + "# typed\n", "base": 1, "save": ""}
    refused = client.post(EDIT, typed)
    assert refused.status_code == 409
    assert client.post(EDIT, typed | {"base": refused.context["form"]["base"].value()}).url == "/adapters/mine/3/"


@pytest.mark.parametrize(("name", "saved"), [("mine", "/adapters/mine/2/"), ("copy", "/adapters/copy/1/")])
def test_a_save_that_is_sent_twice_makes_one_version(client, name, saved):
    typed = {"name": name, "source": SOURCE + "# typed\n", "base": 1, "save": ""}
    assert [client.post(EDIT, typed).url for _ in range(2)] == [saved, saved]


def test_a_copy_of_a_bundled_adapter_is_offered_a_free_name(client, admin):
    versions.save(admin, "my-clippy", SOURCE)
    assert client.get("/adapters/clippy/1/edit/").context["form"]["name"].value() == "my-clippy-2"


def test_try_starts_on_the_active_environment(client, people, prod):
    people["admin"].active_environment = prod
    people["admin"].save()
    assert '<option value="prod" selected>' in client.get(EDIT).text


def test_try_starts_on_an_environment_that_uses_the_adapter(client, admin, people, prod):
    changes.create(admin, "shop", "dev", versions.find("mine"))
    people["admin"].active_environment = prod
    people["admin"].save()
    assert '<option value="shop" selected>' in client.get(EDIT).text


def test_a_conflict_on_the_keys_form_keeps_both_peoples_changes(client, admin):
    typed = fields_of(client.get("/adapters/mine/1/"))
    typed |= {"form-0-DELETE": "on", "form-2-help": "How it talks.", "form-3-name": "computed"}
    versions.save(admin, "mine", SOURCE.replace('"brief"', '"verbose"'))
    refused = client.post("/adapters/mine/1/", typed)
    assert refused.status_code == 409
    assert 'action="/adapters/mine/2/"' in refused.text
    assert client.post("/adapters/mine/2/", fields_of(refused)).url == "/adapters/mine/3/"
    assert [(key.name, key.default, key.help) for key in versions.find("mine").script.keys] == [
        ("api_key", "", ""),
        ("style", "verbose", "How it talks."),
        ("computed", "", ""),
    ]


@pytest.mark.parametrize("unset", ["required", "omit"])
def test_a_default_that_would_never_be_used_is_refused_and_kept_even_in_a_stale_tab(client, admin, unset):
    typed = fields_of(client.get("/adapters/mine/1/")) | {"form-0-unset": unset, "form-0-default": "https://typed"}
    versions.save(admin, "mine", SOURCE + "# theirs\n")
    refused = client.post("/adapters/mine/1/", typed)
    assert refused.status_code == 400
    assert "This would never be used" in refused.text
    assert "https://typed" in refused.text


def test_a_key_is_made_required_without_clearing_its_old_default(client):
    client.post("/adapters/mine/1/", fields_of(client.get("/adapters/mine/1/")) | {"form-2-unset": "required"})
    assert versions.find("mine").script.key("style", secret=False).required


def test_editing_an_older_version_says_so_and_asks_before_it_undoes_the_newer(client, admin):
    assert "There is a newer version" not in client.get(EDIT).text
    versions.save(admin, "mine", SOURCE + "# newer\n")
    page = client.get(EDIT)
    assert "There is a newer version, mine v2." in page.text
    typed = {"name": "mine", "source": SOURCE + "# typed\n", "base": page.context["form"]["base"].value(), "save": ""}
    assert client.post(EDIT, typed).status_code == 409


@pytest.mark.parametrize(("answer", "saved"), [({"version_of": "mine"}, "mine/2"), ({"name": "other"}, "other/1")])
def test_a_file_with_another_adapters_name_is_kept_while_the_page_asks(client, answer, saved):
    asked = client.post("/adapters/", {"source": SimpleUploadedFile("mine.py", (SOURCE + "# other\n").encode())})
    assert (asked.status_code, versions.newest_number("mine")) == (409, 1)
    assert client.post("/adapters/", {"kept": asked.context["asked"]["kept"], **answer}).url == f"/adapters/{saved}/"
    assert versions.find(saved.replace("/", "@")).source == SOURCE + "# other\n"


def test_a_new_environment_starts_with_the_adapter_whose_page_led_there(client):
    assert 'href="/environments/new/?adapter=mine"' in client.get("/adapters/mine/1/").text
    assert client.get("/environments/new/?adapter=mine").context["form"].initial["adapter"] == versions.find("mine")


def test_a_new_environment_becomes_the_active_one_and_the_next_is_offered_its_adapter(client):
    mine = versions.find("mine")
    client.post("/environments/new/", {"slug": "eu", "tier": "dev", "adapter": mine.pk, "application": "Shop"})
    assert "Start watching eu" in client.get("/alerts/").text
    assert client.get("/environments/new/").context["form"].initial == {"adapter": mine, "application": "Shop"}
