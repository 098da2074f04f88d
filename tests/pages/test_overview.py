"""What an environment's card must not make look like success."""

import re
from dataclasses import replace

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from clippyops.demo import identity
from probes.environments import lookup
from probes.exports.models import Export
from probes.runs.models import Incident, Validation
from probes.runs.probes import start
from probes.scans.models import Scan
from tests.support import crowd
from tests.support.runs import probe, validate


@pytest.mark.parametrize("answer", ["DRAFT", "ACTIVE"])
def test_a_push_that_stayed_a_draft_says_so(dev, operator, as_role, answer):
    validate(operator, "dev")
    validation = Validation.objects.get()
    Export.objects.create(environment=dev, validation=validation, format="push", with_secrets=True, status=answer)
    dev.platform_records.create(subject="adapter", action="update", result="done", status=answer, revision=2)
    assert ("Adapter draft" in as_role("viewer").get("/").text) == (answer == "DRAFT")


def test_a_reply_on_a_cached_token_does_not_hide_a_failed_credentials_test(dev, operator, target, as_role):
    viewer = as_role("viewer")
    validate(operator, "dev")
    clients = target.provider.clients
    clients[identity.CLIENT_ID] = replace(clients[identity.CLIENT_ID], secret="a-new-secret")
    start.try_credentials(operator, lookup.environment("dev"), start.Options()).wait()
    page = viewer.get("/").text
    assert ">failing<" in page
    assert "cannot be exported until this is fixed" in page
    probe(operator, "dev")
    assert "on a cached token" in viewer.get("/").text


def cards_on(page):
    return re.findall(r'id="card-([\w-]+)"', page)


def test_200_environments_take_as_many_queries_as_3_and_hide_nothing_broken(dev, as_role):
    viewer, counts = as_role("viewer"), []
    for total in (3, 200):
        crowd.grow(total)
        Scan.objects.update(last_at=timezone.now())  # a running scan is counted anew for each page
        with CaptureQueriesContext(connection) as queries:
            page = viewer.get("/").text
        counts.append(len(queries))
    assert counts[0] == counts[1]
    broken = Incident.objects.values_list("environment__slug", flat=True)
    assert [slug for slug in broken if f'href="/environments/{slug}/"' not in page] == []
    assert "27 of the last 30 passed" in page
    assert "29 of 200 environments are broken" in page
    assert cards_on(page)[:3] == ["bot02-dev", "bot02-staging", "bot02-prod"]  # the first with a broken prod
    assert page.count('<button name="environment"') == lookup.MOST_OFFERED


def test_the_pages_hold_each_environment_once_and_a_search_narrows_them(dev, as_role):
    crowd.grow(14)
    viewer = as_role("viewer")
    shown = cards_on(viewer.get("/").text) + cards_on(viewer.get("/?page=2").text)
    assert sorted(shown) == sorted(lookup.in_use().values_list("slug", flat=True))
    assert cards_on(viewer.get("/", {"q": " MY  chat PROD"}).text) == ["prod"]
    assert cards_on(viewer.get("/", {"q": "bot03-dev clippy", "page": "x"}).text) == ["bot03-dev"]
    assert "No environment in use matches" in viewer.get("/", {"q": "no\0such"}).text
