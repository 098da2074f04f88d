"""The Settings page folds away what is not needed, but never an error or a value that matters."""

import re

import pytest

from probes.environments import changes
from probes.environments.plans import Change

PAGE = "/environments/dev/"


def open_folds(page):
    return re.findall(r'<details class="[^"]*fold"\s+open>\s*<summary>([^<]*?) ?<', page)


def test_a_plain_environment_has_no_open_fold(dev, as_role):
    assert open_folds(as_role("operator").get(PAGE).text) == []


@pytest.mark.parametrize(
    ("setting", "value", "fold"),
    [
        ("vars.scope", "profile", "Optional settings"),
        ("expect.audience", "chat-api", "Token expectations"),
        ("expect.not_replies", "Sorry, something went wrong.", "Texts that are not replies"),
    ],
)
def test_a_stored_value_opens_its_fold(dev, operator, as_role, setting, value, fold):
    changes.save(operator, dev, dev.revision.number, Change({setting: value}))
    assert open_folds(as_role("operator").get(PAGE).text) == [fold]


@pytest.mark.parametrize(
    ("field", "value", "fold"),
    [
        ("connection.ca_bundle", "no certificate", "Proxy and certificates"),
        ("expires.secrets.client_secret", "soon", "Expiry dates of secrets"),
        ("new_var_value", "without a name", "Add a key that is not listed"),
        ("tier", "none", "Adapter, tier and application"),
    ],
)
def test_an_error_opens_its_fold(dev, as_role, field, value, fold):
    form = {"base": dev.revision.number, "tier": "dev", "adapter": dev.revision.version.pk, field: value}
    assert open_folds(as_role("operator").post(PAGE, form).text) == [fold]
