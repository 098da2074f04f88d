"""The mcp and websocket adapters in an installation."""

import pytest

from probes.adapters import versions
from probes.adapters.models import Adapter, Version
from probes.audit.actors import SYSTEM
from probes.core.errors import Invalid
from probes.core.scripts import check
from probes.core.targets import bundled
from tests.support.mcp_server import KEY, McpServer
from tests.support.runs import validate
from tests.support.scripts import script
from tests.support.websocket_chat import WebSocketChat


@pytest.mark.parametrize("name", bundled.KEYS)
def test_the_check_finds_nothing(name):
    assert list(check.problems(bundled.load(name).source)) == []


@pytest.mark.parametrize("name", ["mcp", "websocket"])
def test_an_older_upload_of_that_name_is_kept_and_can_still_be_edited(admin, name):
    with pytest.raises(Invalid, match="is a bundled adapter"):
        versions.save(admin, name, script("api_key"))
    Version.objects.filter(adapter__name=name).delete()
    Adapter.objects.filter(name=name).delete()
    own = versions.store(SYSTEM, versions.draft(name, script("api_key")))
    versions.sync_bundled()
    assert versions.find(name) == own
    second = versions.save(admin, name, script("api_key") + "# more\n")
    assert second.number == 2
    assert second.script.profile == ""


def states(result):
    return {rung["name"]: rung["state"] for rung in result["rungs"]}


def test_an_mcp_environment_validates(admin, edit):
    with McpServer(KEY) as server:
        variables = {"vars.endpoint": server.url, "vars.tool": "ask", "vars.argument": "question"}
        edit("dev", variables | {"secrets.api_key": KEY}, adapter="mcp")
        result = validate(admin, "dev")
    assert result["passed"]
    assert states(result)["drill"] == "passed"
    assert set(states(result).values()) <= {"passed", "skipped"}


def test_a_websocket_environment_validates(admin, edit):
    with WebSocketChat() as chat:
        chat.answers = [{"reply": "Good morning."}]
        edit("dev", {"vars.endpoint": chat.url}, adapter="websocket")
        result = validate(admin, "dev")
    assert result["passed"]
    assert states(result)["drill"] == "passed"
