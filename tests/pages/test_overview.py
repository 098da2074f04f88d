"""What an environment's card must not make look like success."""

from dataclasses import replace

import pytest

from clippyops.demo import identity
from probes.environments import lookup
from probes.exports.models import Export, PlatformLink
from probes.runs import starting
from probes.runs.models import Validation
from tests.support.runs import probe, validate


@pytest.mark.parametrize("answer", ["DRAFT", "ACTIVE"])
def test_a_push_that_stayed_a_draft_says_so(dev, operator, as_role, answer):
    validate(operator, "dev")
    validation = Validation.objects.get()
    Export.objects.create(environment=dev, validation=validation, format="push", with_secrets=True, status=answer)
    PlatformLink.objects.create(environment=dev, status=answer)
    assert ("draft only" in as_role("viewer").get("/").text) == (answer == "DRAFT")


def test_a_reply_on_a_cached_token_does_not_hide_a_failed_credentials_test(dev, operator, target, as_role):
    viewer = as_role("viewer")
    validate(operator, "dev")
    assert "<polyline" not in viewer.get("/").text
    clients = target.provider.clients
    clients[identity.CLIENT_ID] = replace(clients[identity.CLIENT_ID], secret="a-new-secret")
    starting.try_credentials(operator, lookup.environment("dev"), starting.Options()).wait()
    page = viewer.get("/").text
    assert "A credentials test of revision 2 failed" in page
    assert "Failing blocks export" in page
    assert "on a cached token" not in page
    probe(operator, "dev")
    assert "on a cached token" in viewer.get("/").text
