"""Writes docs/causes.md from the catalogue."""

from collections.abc import Callable, Sequence

from probes.core.diagnosis.catalogue import CAUSES, PLACE_NAMES, SYMPTOMS, Cause, Step
from probes.core.targets.bundled import TARGETS

_HEAD = """\
# Causes

<!-- Made by `make docs` from probes/core/diagnosis/causes.toml. -->

A failed probe gets one of these codes. They are public names, and stay as they are.
[Diagnosis](diagnosis.md) tells how one is chosen."""

_EFFECTS: dict[str, Callable[[Cause], bool]] = {
    "It belongs to one prompt, and opens no incident": lambda cause: cause.belongs_to_one_prompt,
    "No prompt gets past it until it is fixed": lambda cause: cause.stops_every_prompt,
    "Waiting may be enough": lambda cause: cause.transient,
    "It refuses exports while its incident is open": lambda cause: cause.credentials,
    "Its incident ends when a fresh token is issued": lambda cause: _ends_with(cause, Step.TOKEN),
    "Its incident ends when the target accepts a request": lambda cause: _ends_with(cause, Step.REQUEST),
    "Its incident ends when a whole reply arrives": lambda cause: _ends_with(cause, Step.REPLY),
}


def markdown() -> str:
    causes = CAUSES.values()
    by_symptom = [
        (title, ", ".join(f"`{cause.code}`" for cause in causes if symptom in cause.symptoms))
        for symptom, title in SYMPTOMS.items()
    ]
    parts = [_HEAD, "## By symptom", _table(("Symptom", "Causes"), by_symptom)]
    by_effect = [
        (effect, ", ".join(f"`{cause.code}`" for cause in causes if holds(cause))) for effect, holds in _EFFECTS.items()
    ]
    parts += ["## By effect", _table(("Effect", "Causes"), by_effect)]
    for place, name in PLACE_NAMES.items():
        failing_there = [cause for cause in causes if cause.hop == place and not cause.warning]
        parts += [f"## Where it failed: {name}", _table_of(failing_there)]
    parts += ["## Warnings", _table_of([cause for cause in causes if cause.warning])]
    for target in TARGETS.values():
        advice = [(f"`{code}`", text) for code, text in target.advice.items()]
        parts += [f"## Advice for the `{target.name}` adapter", _table(("Code", "Added to the fix"), advice)]
    return "\n\n".join(parts) + "\n"


def _ends_with(cause: Cause, step: Step) -> bool:
    return cause.affects_health and cause.step is step


def _table_of(causes: list[Cause]) -> str:
    rows = [(f"`{cause.code}`", cause.summary, cause.fix, cause.setting and f"`{cause.setting}`") for cause in causes]
    return _table(("Code", "Meaning", "Fix", "Setting"), rows)


def _table(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (titles, ["---"] * len(titles), *rows)]
    return "\n".join(lines).replace("<", "\\<")


if __name__ == "__main__":
    print(markdown(), end="")
