"""An administrator's corrections to a script's keys, and carrying them over to another version.

A correction is stored as a version with the same source as the one before it, and other keys.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

from probes.adapters.models import Version
from probes.core.scripts import keys
from probes.core.scripts.script import Key, Script

# These two say one thing between them, what happens while the key is unset, so they are corrected together.
_WHEN_UNSET = ("required", "default")
_FIELD_GROUPS = (_WHEN_UNSET, ("help",), ("url",), ("example",), ("choices",), ("free",))


def carry_over(last: Version, found: Sequence[Key]) -> tuple[Key, ...]:
    """Return the keys that were `found` in a new source, with the corrections that still hold in `last`.

    A field that nobody corrected is only what some release found in some source, and gives way.
    """
    read_then, kept, result = _by_setting(keys.find(last.source)), _by_setting(last.script.keys), _by_setting(found)
    for setting, corrected in _corrected_fields(last).items():
        if setting not in kept:
            if setting in read_then:
                result.pop(setting, None)
        elif setting in result:
            still_corrected = corrected & _changed_fields(read_then.get(setting), kept[setting])
            result[setting] = _with_fields(result[setting], kept[setting], still_corrected)
        elif setting not in read_then:
            result[setting] = kept[setting]
    return tuple(result.values())


def merge(before: Sequence[Key], after: Sequence[Key], newest: Sequence[Key]) -> tuple[Key, ...]:
    """Return the `newest` keys, with the changes that someone who had not seen them made from `before` to `after`."""
    old, typed = _by_setting(before), _by_setting(after)
    result = {key.setting: key for key in newest if key.setting in typed or key.setting not in old}
    for setting, key in typed.items():
        if key != old.get(setting):
            result[setting] = _with_fields(result.get(setting, key), key, _changed_fields(old.get(setting), key))
    return tuple(result.values())


def overruled_defaults(script: Script) -> list[Key]:
    """Return the keys, as the source has them, whose default there is not the one that is sent."""
    if script.bundled:
        return []
    stored = _by_setting(script.keys)
    with_default = [key for key in keys.find(script.source) if key.default and key.setting in stored]
    return [key for key in with_default if stored[key.setting].default not in (key.default, None)]


def _corrected_fields(last: Version) -> dict[str, set[str]]:
    """Return each setting that was ever corrected, added or dropped, with the fields that were changed."""
    corrected: dict[str, set[str]] = defaultdict(set)
    for newer, older in pairwise(last.adapter.versions.all()):
        if newer.source != older.source:
            continue
        before, after = _by_setting(older.script.keys), _by_setting(newer.script.keys)
        for setting in after | before:
            if before.get(setting) != after.get(setting):
                corrected[setting] |= (
                    _changed_fields(before.get(setting), after[setting]) if setting in after else set()
                )
    return corrected


def _changed_fields(before: Key | None, after: Key) -> set[str]:
    """A key that was added by hand is compared with an empty one."""
    before = before or Key(after.name, after.secret, free=True)
    changed: set[str] = set()
    for group in _FIELD_GROUPS:
        if any(getattr(before, name) != getattr(after, name) for name in group):
            changed.update(group)
    return changed


def _with_fields(key: Key, source: Key, names: Iterable[str]) -> Key:
    return replace(key, **{name: getattr(source, name) for name in names})


def _by_setting(listed: Iterable[Key]) -> dict[str, Key]:
    return {key.setting: key for key in listed}
