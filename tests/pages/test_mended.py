from dataclasses import replace

import pytest
from click.testing import CliRunner

from clippyops.cli import environments, stored
from probes.adapters import versions
from probes.audit.actors import SYSTEM
from probes.core.targets import bundled
from tests.adapters.test_versions import RELEASED_OPENAI


@pytest.fixture
def heading(edit):
    """Put dev on the released openai script and staging on today's, and return what dev is to be told."""
    released = versions.store(SYSTEM, replace(bundled.load("openai"), source=RELEASED_OPENAI))
    edit("dev", adapter="openai")
    versions.sync_bundled()
    edit("staging", adapter="openai")
    return f"{versions.find('openai')} fixes these faults of {released}"


def test_only_the_old_scripts_pages_say_what_is_mended(heading, as_role):
    client = as_role("viewer")
    for path in ("/environments/dev/", "/adapters/openai/2/"):
        assert heading in client.get(path).text, path
    for path in ("/environments/staging/", "/adapters/openai/3/"):
        assert "fixes these" not in client.get(path).text, path


def test_env_show_says_it_too(heading, monkeypatch):
    monkeypatch.setattr(stored, "owner", lambda: SYSTEM)  # the test's database stands in for a data folder
    shown = CliRunner().invoke(environments.show, ["dev"]).output
    assert heading in shown
    assert "api-key" in shown
