"""Writes docs/causes.md from the catalogue."""

from collections.abc import Sequence

from probes.core.diagnosis.catalogue import CAUSES, PLACES, SYMPTOMS, Cause
from probes.core.targets.bundled import TARGETS

_HEAD = """\
# Causes

<!-- Made by `make docs` from probes/core/diagnosis/causes.toml. -->

A failed probe gets one of these codes. They are public names, and stay as they are.
[Diagnosis](diagnosis.md) tells how one is chosen."""


def markdown() -> str:
    causes = CAUSES.values()
    by_symptom = [
        (title, ", ".join(f"`{cause.code}`" for cause in causes if symptom in cause.symptoms))
        for symptom, title in SYMPTOMS.items()
    ]
    parts = [_HEAD, "## By symptom", _table(("Symptom", "Causes"), by_symptom)]
    for place in PLACES:
        failing_there = [cause for cause in causes if cause.hop == place and not cause.warning]
        parts += [f"## Where it failed: {place}", _table_of(failing_there)]
    parts += ["## Warnings", _table_of([cause for cause in causes if cause.warning])]
    for target in TARGETS.values():
        advice = [(f"`{code}`", text) for code, text in target.advice.items()]
        parts += [f"## Advice for the `{target.name}` adapter", _table(("Code", "Added to the fix"), advice)]
    return "\n\n".join(parts) + "\n"


def _table_of(causes: list[Cause]) -> str:
    rows = [(f"`{cause.code}`", cause.summary, cause.fix, cause.setting and f"`{cause.setting}`") for cause in causes]
    return _table(("Code", "Meaning", "Fix", "Setting"), rows)


def _table(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (titles, ["---"] * len(titles), *rows)]
    return "\n".join(lines).replace("<", "\\<")


if __name__ == "__main__":
    print(markdown(), end="")
