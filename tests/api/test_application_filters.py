import pytest
from django.test import Client

from clippyops.accounts import tokens
from probes.environments import applications, lookup
from probes.runs.models import Probe
from probes.scans.models import Scan


@pytest.fixture
def holding(people, admin):
    def client(*slugs):
        reached = [lookup.environment(slug) for slug in slugs]
        token = tokens.create(admin, people["admin"], "ci", 1, None, secrets_too=False, environments=reached)
        return Client(headers={"Authorization": f"Bearer {token}"})

    return client


@pytest.mark.parametrize("listing", ["probes", "scans"])
def test_a_listing_is_filtered_by_application(holding, admin, listing):
    for slug in ("staging", "prod"):
        applications.move(admin, lookup.environment(slug), "Support bot")
    for environment in lookup.environments():
        Probe.objects.create(environment=environment, revision=environment.revision)
        Scan.objects.create(environment=environment, name="weekly")

    def listed(client):
        page = client.get(f"/api/v1/{listing}", {"application": "supportBOT"}).json()
        return sorted(item["environment"] for item in page["items"])

    assert listed(holding()) == ["prod", "staging"]
    assert listed(holding("dev", "staging")) == ["staging"]
    assert holding().get(f"/api/v1/{listing}", {"application": "Sales bot"}).status_code == 404
    assert holding("dev").get(f"/api/v1/{listing}", {"application": "Support bot"}).status_code == 404


def test_a_new_environment_joins_the_application_that_it_names(holding):
    client = holding()

    def create(slug, **rest):
        return client.post("/api/v1/environments", {"slug": slug, **rest}, content_type="application/json")

    assert create("one", application="Support bot").json()["application"] == "Support bot"
    assert create("two", application=" support BOT ").json()["application"] == "Support bot"
    assert create("three").json()["application"] == "My chatbot"
    assert "application" in create("four", application="x" * 61).text
    assert not lookup.environments().filter(slug="four").exists()
