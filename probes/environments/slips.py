"""Likely slips in a change that was saved all the same, for callers that have no preview to look at."""

import difflib

from probes.core.scripts import keys
from probes.core.scripts.script import Key, Script
from probes.environments.plans import Change, Plan


def of(change: Change, plan: Plan) -> list[str]:
    script = plan.version.script
    unread = [_describe(script, key) for key in _unread(script, change)]
    padded = [f"{name} begins or ends with white space." for name in plan.padded]
    return unread + padded + plan.masking_cautions


def _unread(script: Script, change: Change) -> list[Key]:
    unlisted = []
    for setting, value in change.settings.items():
        section, _, name = setting.partition(".")
        secret = section == "secrets"
        if value is not None and section in ("vars", "secrets") and not script.key(name, secret=secret):
            unlisted.append(Key(name, secret))
    # A bundled script's keys are all listed. An uploaded one may work out names as it runs.
    return unlisted if script.bundled else keys.never_read(script.source, unlisted)


def _describe(script: Script, key: Key) -> str:
    known = {listed.name.lower(): listed.setting for listed in script.keys}
    said = f"The adapter {script.name} does not read {key.setting}."
    if near := difflib.get_close_matches(key.name.lower(), known, n=1):
        return f"{said} Did you mean {known[near[0]]}?"
    return said
