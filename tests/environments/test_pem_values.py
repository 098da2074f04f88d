"""A client certificate, its key and a CA on their way in and out of an environment."""

import json

import pytest

from probes.adapters import versions
from probes.audit.models import Entry
from probes.core.config import configfile
from probes.environments import lookup
from probes.environments.imports import proposal
from probes.exports import formats
from probes.exports.varset import VarSet
from tests.support import gateways
from tests.support.scripts import script
from tests.support.tls import CA


@pytest.fixture
def secrets(tmp_path):
    return gateways.client_certificate(tmp_path)


@pytest.fixture
def mutual(edit, admin, secrets):
    versions.save(admin, "mutual", script("client_certificate"))
    settings = {f"secrets.{name}": value for name, value in secrets.items()}
    return edit("dev", settings | {"vars.ca_bundle": CA, "vars.base_url": "https://127.0.0.1"}, adapter="mutual")


def post(client, environment, fields):
    revision = environment.revision
    fixed = {"base": revision.number, "tier": "dev", "adapter": revision.version.pk, "confirmed": "on"}
    return client.post("/environments/dev/", fixed | fields)


@pytest.mark.parametrize("line_end", ["\r\n", " ", "", "\\n", "\n    "])
def test_line_ends_come_back_in_the_form_and_in_a_config_file(mutual, edit, as_role, secrets, line_end):
    emptied = edit("dev", {"secrets.client_key": None, "vars.ca_bundle": None})
    key, ca = secrets["client_key"].replace("\n", line_end), CA.replace("\n", line_end)
    post(as_role("admin"), emptied, {"secrets.client_key": key, "vars.ca_bundle": ca})
    revision = lookup.environment("dev").revision
    file = configfile.read(
        configfile.parse_json(json.dumps({"secrets": {"client_key": key}, "vars": {"ca_bundle": ca}}))
    )
    for config in (revision.config(), configfile.to_config(file, revision.script)):
        assert config.secrets["client_key"] == secrets["client_key"]
        assert config.vars["ca_bundle"] == CA
    assert not revision.stored_secrets["client_key"].padded


def test_a_key_pasted_as_the_ca_is_neither_stored_nor_shown(mutual, as_role, secrets):
    page = post(as_role("admin"), mutual, {"vars.ca_bundle": CA + secrets["client_key"]})
    line = secrets["client_key"].splitlines()[2]
    assert "This holds a private key" in page.text
    assert line not in page.text
    assert line not in str(list(Entry.objects.values()))


@pytest.mark.parametrize("name", ["variables", "adapter", "dotenv", "config"])
def test_an_export_is_imported_unchanged(mutual, secrets, name):
    text = formats.FORMATS[name].write(VarSet(mutual, mutual.revision.config(), with_secrets=True))
    settings = proposal.read(text, mutual.revision).change.settings
    assert settings["secrets.client_key"] == secrets["client_key"]
    assert settings["vars.ca_bundle"] == CA


def test_terraform_has_the_line_ends_as_escapes(mutual, secrets):
    text = formats.FORMATS["terraform"].write(VarSet(mutual, mutual.revision.config(), with_secrets=True))
    assert json.dumps(secrets["client_key"]) in text
    assert json.dumps(CA) in text
