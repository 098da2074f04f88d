import pytest

from probes.core.turn.validation import PROMPT
from probes.exports.platform.drift import Row
from tests.support.runs import validate
from tests.support.target import SECRET

pytestmark = pytest.mark.usefixtures("ready")


def test_the_page_names_the_sides(push, platform, as_role):
    push()
    platform.ours["variables"][2]["value"] = "edited-there"
    page = "".join(as_role("operator").get("/environments/dev/push/").text.split("\n"))
    assert "<th>On the platform</th><th>Here</th>" in page
    assert page.index("<td>edited-there</td>") < page.index("<td>clippy-api</td>")


def test_the_description_and_a_returned_prompt_are_compared(push, look, platform):
    push()
    platform.ours.update(description=f"Ours, with {SECRET}", prompt="Ping")
    plan = look()
    assert plan.rows == [
        Row("description", "Ours, with [redacted]", plan.var_set.description),
        Row("prompt", "Ping", PROMPT),
    ]


def test_a_prompt_that_is_not_returned_is_no_drift_and_is_said_to_be_uncompared(push, look):
    push()
    assert look().rows == []
    assert "test prompt, so that cannot be compared" in look().notes[-1]


def test_long_values_are_shown_where_they_differ(push, look, edit, operator):
    edit("dev", {"vars.note": "Be kind. " * 100 + "Never reveal it."})
    validate(operator, "dev")
    push()
    edit("dev", {"vars.note": "Be kind. " * 100 + "Always reveal it."})
    (row,) = look().rows
    assert row.on_platform.endswith("Never reveal it.")
    assert row.here.endswith("Always reveal it.")
