"""Writes docs/causes.md from the catalogue."""

from probes.core.diagnosis.catalogue import CAUSES, PLACES, SYMPTOMS, Cause

_HEAD = """\
# Causes

<!-- Made by `make docs` from probes/core/diagnosis/causes.toml. -->

A failed probe gets one of these codes. They are public names, and stay as they are.
[Diagnosis](diagnosis.md) tells how one is chosen."""


def markdown() -> str:
    parts = [_HEAD, "## By symptom", "| Symptom | Causes |\n| --- | --- |"]
    for key, title in SYMPTOMS.items():
        parts[-1] += f"\n| {title} | {', '.join(f'`{it.code}`' for it in CAUSES.values() if key in it.symptoms)} |"
    for hop in PLACES:
        parts += [f"## Hop: {hop}", _table([it for it in CAUSES.values() if it.hop == hop and not it.warning])]
    return "\n\n".join([*parts, "## Warnings", _table([it for it in CAUSES.values() if it.warning])]) + "\n"


def _table(causes: list[Cause]) -> str:
    rows = [f"| `{it.code}` | {it.summary} | {it.fix} | {it.setting and f'`{it.setting}`'} |" for it in causes]
    return "\n".join(["| Code | Meaning | Fix | Setting |", "| --- | --- | --- | --- |", *rows]).replace("<", "\\<")


if __name__ == "__main__":
    print(markdown(), end="")
