"""Applications: naming, moving and renaming, and the pages that go by them."""

import pytest

from clippyops.pages.probes.history import FilterForm
from probes.adapters import versions
from probes.audit.models import Entry
from probes.core.errors import Denied, Invalid
from probes.environments import applications, changes, copies, lookup
from probes.runs.history import search
from probes.runs.models import Probe
from probes.scans.models import Scan


@pytest.fixture
def sales(engineer):
    return changes.create(engineer, "sales-dev", "dev", versions.find("clippy"), application=" Équipe  bot ")


def names():
    return sorted(application.name for application in applications.in_use())


def test_a_name_matches_whatever_its_case_and_spaces(sales, engineer):
    made = changes.create(engineer, "other", "dev", sales.revision.version, application="éQUIPEbot")
    assert made.application == sales.application
    assert names() == ["My chatbot", "Équipe bot"]


def test_a_clone_stays_in_its_application(sales, engineer):
    assert copies.clone(engineer, sales, "copy", "dev", urls=False, secrets=False).application == sales.application


@pytest.mark.parametrize("name", ["x" * 61, "a\0b"])
def test_a_bad_name_makes_nothing(engineer, name):
    with pytest.raises(Invalid, match="printable"):
        changes.create(engineer, "other", "dev", versions.find("clippy"), application=name)
    assert lookup.environments().count() == 3


def test_a_move_needs_an_operator_and_the_emptied_name_is_free(sales, engineer, operator):
    with pytest.raises(Denied):
        applications.move(engineer, sales, "my chatbot")
    with pytest.raises(Invalid, match="already"):
        applications.rename(operator, sales.application, "MY CHATBOT")
    applications.move(operator, sales, "my chatbot")
    assert Entry.objects.get(action="environment.moved").detail == "application: Équipe bot → My chatbot"
    assert names() == ["My chatbot"]
    applications.rename(operator, sales.application, "Équipe bot")
    assert names() == ["Équipe bot"]


def test_a_stale_tab_does_not_rename_another_application(sales, operator, as_role):
    form = {"renamed": sales.application_id, "name": "Typed"}
    applications.move(operator, sales, "My chatbot")
    assert as_role("operator").post("/environments/sales-dev/application/", form).status_code == 409
    assert names() == ["My chatbot"]


def test_one_application_has_no_filter(db):
    assert "application" not in FilterForm({}).fields


def test_compare_keeps_to_one_application(sales, as_role):
    table = as_role("viewer").get("/environments/compare/?from=dev").text.partition("<table")[2]
    assert "/environments/prod/" in table
    assert "sales-dev" not in table


def test_history_and_scans_filter_by_application(sales, as_role):
    for slug in ("dev", "sales-dev", "prod") * 2:
        environment = lookup.environment(slug)
        Probe.objects.create(environment=environment, revision=environment.revision, prompt=f"for {slug}")
        Scan.objects.create(environment=environment, name="weekly")
    wanted = search.Filter(application=applications.find("my chatbot"))
    first, before = wanted.listing(None, 3)
    assert [line.environment for line in first] == ["prod", "dev", "prod"]
    assert [probe.prompt for probe in wanted.page(before, 3)[0]] == ["for dev"]
    viewer, query = as_role("viewer"), {"application": "équipe BOT"}
    assert viewer.get("/history.csv", query).getvalue().count(b"for ") == 2
    assert viewer.get("/scans/", query).text.count("@weekly") == 2
    assert viewer.get("/scans/", {"application": "none"}).status_code == 400


def test_env_create(site):
    site.run("env", "create", "Sales-Prod", "--tier", "PROD", "--adapter", "openai", "--app", "Sales bot")
    assert "Sales bot" in site.run("env", "show", "sales-prod").stdout


def test_a_stale_tab_does_not_rename_an_application_back(as_role, admin):
    application = lookup.environment("dev").application
    form = {"renamed": application.pk, "name": application.name, "initial-name": application.name}
    applications.rename(admin, application, "Support")
    client, path = as_role("admin"), "/environments/dev/application/"
    client.post(path, form)
    assert client.post(path, form | {"name": "Sales"}).status_code == 409
    assert lookup.environment("dev").application.name == "Support"
