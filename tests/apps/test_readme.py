"""The README's table of tested apps says what their specs say."""

import json
import re

from tests.apps import rig
from tests.support.site import ROOT

_WORDS = {"live": "live text", "conversation": "a conversation", "tools": "tool calls", "reasoning": "reasoning"}


def version_of(app):
    if app.npm:
        return json.loads((rig.REAL / app.name / "package.json").read_text())["dependencies"]["ai"]
    return re.search(r"==(\S+)", app.without_dependencies or app.packages)[1]


def row_of(app):
    lacks = [_WORDS.get(it, f"any sign of the failure {it}") for it in app.lacks]
    if set(app.causes.values()) == {"app_error"}:
        lacks.append("why the model failed")
    return [version_of(app), f"`{app.adapter}`" if app.adapter else "A capture", ", ".join(lacks).capitalize()]


def test_the_table_has_a_true_row_for_each_app():
    section = (ROOT / "README.md").read_text().partition("## Tested apps")[2].partition("\n## ")[0]
    rows = [[cell.strip() for cell in line.split("|")[2:-1]] for line in section.splitlines() if line.startswith("|")]
    assert sorted(rows[2:]) == sorted(map(row_of, rig.APPS.values()))
