import pytest

from probes.environments import lookup
from tests.support.runs import probe


def current():
    return lookup.environment("dev").revision


@pytest.fixture
def advised(dev, edit, engineer):
    edit("dev", {"vars.scope": "profile"})
    return f"/probes/{probe(engineer, 'dev')['id']}/"


def test_the_card_has_the_button_and_links_to_the_field(advised, as_role):
    page = as_role("engineer").get(advised).text
    assert ">Set scope to clippy-api</button>" in page
    assert '/environments/dev/#vars.scope">Change scope in the settings' in page


def test_the_value_is_the_probes_and_never_the_requests(advised, as_role):
    as_role("engineer").post(f"{advised}suggestion/", {"setting": "vars.audience", "value": "x", "vars.scope": "x"})
    assert current().vars["scope"] == "clippy-api"
    assert not current().vars["audience"]


def test_a_second_click_changes_nothing_and_says_so(advised, as_role):
    client = as_role("engineer")
    first, second = (client.post(f"{advised}suggestion/", follow=True).text for _ in range(2))
    assert "Set scope to clippy-api, as a new revision" in first
    assert "Nothing changed" in second
    assert current().number == 4


def test_advice_for_an_older_revision_overwrites_nothing(advised, as_role, edit):
    edit("dev", {"vars.scope": "theirs"})
    client = as_role("engineer")
    assert "probe again" in client.post(f"{advised}suggestion/").text
    assert current().vars["scope"] == "theirs"
    assert "Set scope to clippy-api</button>" not in client.get(advised).text


def test_a_new_destination_needs_the_confirmation_of_someone_who_may_export(dev, edit, engineer, as_role, target):
    edit("dev", {"vars.auth_url": target.provider.issuer})
    path = f"/probes/{probe(engineer, 'dev')['id']}/suggestion/"
    assert "Send the stored secrets to the new destination" in as_role("admin").post(path).text
    assert as_role("engineer").post(path, {"confirmed": "on"}).status_code == 403
    assert current().vars["auth_url"] == target.provider.issuer
    as_role("admin").post(path, {"confirmed": "on"})
    assert current().vars["auth_url"] == target.vars["auth_url"]


def test_a_probe_with_no_suggestion_is_refused(dev, engineer, as_role):
    assert "suggests no value" in as_role("engineer").post(f"/probes/{probe(engineer, 'dev')['id']}/suggestion/").text
