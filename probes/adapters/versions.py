"""Finding a stored script, adding a version of one, and an administrator's corrections to its keys."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from itertools import count, pairwise
from pathlib import PurePath

from django.db import transaction

from probes.adapters.models import Adapter, Version
from probes.audit.actors import SYSTEM, Actor, Right
from probes.core.config import limits, values
from probes.core.errors import Conflict, Invalid, Refused
from probes.core.scripts import check, keys
from probes.core.scripts.script import Key, Script
from probes.core.targets import bundled

# Finding a stored script, and adding a version of one.


def find(reference: str) -> Version:
    """Return the version that `name v2` or `name@2` refers to; a bare name is its newest version."""
    if parts := re.fullmatch(r"([a-z0-9_-]+)(?:(?:@| v)([0-9]{1,9}))?", reference.strip().lower()):
        versions = Version.objects.select_related("adapter").filter(adapter__name=parts[1])
        if version := (versions.filter(number=parts[2]) if parts[2] else versions).first():
            return version
    raise Invalid({"adapter": f"There is no adapter {reference[:80]!r}."})


def mended_since(version: Version) -> tuple[str, ...]:
    """Return, in sentences, what today's bundled script mends for an environment that is still on `version`."""
    script = version.script
    return bundled.target(script.profile).mends.get(script.digest, ())


def sync_bundled() -> None:
    """Store each bundled script that an upgrade changed as a new version. No environment moves to it."""
    for name in bundled.KEYS:
        script = bundled.load(name)
        newest = Version.objects.select_related("adapter").filter(adapter__name=name).first()
        if newest is None or (newest.adapter.bundled and newest.script != script):
            store(SYSTEM, script)


@transaction.atomic
def store(actor: Actor, script: Script) -> Version:
    """Return the newest version of `script`, which is a new one unless nothing has changed."""
    adapter, _ = Adapter.objects.select_for_update().get_or_create(
        name=script.name, defaults={"bundled": script.bundled}
    )
    newest = adapter.versions.first()
    if newest and newest.script == script:
        return newest
    version = adapter.versions.create(
        number=newest.number + 1 if newest else 1,
        source=script.source,
        keys=[asdict(key) for key in script.keys],
        author=actor.name,
    )
    actor.record("adapter.saved", adapter.name, f"version {version.number}")
    return version


# An administrator's corrections to a script's keys, and carrying them over to another version.
#
# A correction is stored as a version with the same source as the one before it, and other keys.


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


# Saving an administrator's script, and their corrections to the keys that were found in it.


_RESERVED = ("new", "try")  # these are pages beside the adapters' own
_CANNOT_RUN = ("syntax", "pattern_incomplete")


class NameTaken(Conflict):
    """A script that was meant to be a new adapter has the name of another."""


def name_of(filename: str) -> str:
    return re.sub(r"[^a-z0-9_-]+", "-", PurePath(filename).stem.lower()).strip("-_")


def name_for_copy(name: str) -> str:
    """Return a name that no adapter has, for a copy of this one."""
    candidates = (f"my-{name}-{number}" if number > 1 else f"my-{name}" for number in count(1))
    return next(candidate for candidate in candidates if not _newest(candidate))


def draft(name: str, source: str) -> Script:
    """Return the script with its keys: those that it reads, with the corrections made to its last version."""
    if len(source.encode("utf-8", "surrogatepass")) > limits.SCRIPT_BYTES:
        raise Invalid({"source": f"The script is over the limit of {limits.SCRIPT_BYTES // limits.KB} KB."})
    name, found = name.strip().lower(), keys.find(source)
    if last := _newest(name):
        found = carry_over(last, found)
    return Script(name, source, found)


def save(actor: Actor, name: str, source: str, base: int | None = None) -> Version:
    """`base` is the newest version that the actor knew of, or 0 if they believe the name to be new.

    Only a script that cannot run at all is refused: the check can be wrong, and a probe will tell.
    """
    actor.require(Right.ADMINISTER, name)
    return _check_and_store(actor, name, source, base)


def save_generated(actor: Actor, name: str, source: str, base: int) -> Version:
    """For a script that ClippyOps wrote. It holds none of the actor's code, so it needs no administrator."""
    actor.require(right_to_generate(actor, name), name)
    return _check_and_store(actor, name, source, base)


def right_to_generate(actor: Actor, name: str) -> Right:
    """Only an administrator adds a version to someone else's adapter."""
    last = _newest(name.strip().lower())
    return Right.ADMINISTER if last and last.author != actor.name else Right.WORK


def require_usable_name(name: str) -> None:
    name = name.strip().lower()
    if name in bundled.KEYS and not _newest(name):  # an upload may be older than the bundled script
        raise Invalid({"name": f"{name} is a bundled adapter. Save yours under another name."})
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,49}", name) or name in _RESERVED:
        raise Invalid({"name": f"Use up to 50 letters, digits, - and _, but none of {', '.join(_RESERVED)}."})


def _check_and_store(actor: Actor, name: str, source: str, base: int | None) -> Version:
    script = draft(name, source)
    require_usable_name(name)
    if fatal := [problem for problem in check.problems(source) if problem.code in _CANNOT_RUN]:
        raise Invalid({"source": f"Line {fatal[0].line}: {fatal[0].message}"})
    return _store(actor, script, base)


def correct(actor: Actor, version: Version, corrected: Sequence[Key]) -> Version:
    """Versions never change, so corrected keys make a new one."""
    actor.require(Right.ADMINISTER, version.adapter.name)
    if version.adapter.bundled:
        raise Refused("A bundled adapter cannot be changed. Save a copy under another name.")
    for key in corrected:
        values.clean_name(key.name)
        if key.secret and key.default:
            raise Invalid(f"The secret {key.name} cannot have a default, which would be stored in clear.")
    return _store(actor, replace(version.script, keys=tuple(corrected)), version.number)


@transaction.atomic
def _store(actor: Actor, script: Script, base: int | None) -> Version:
    names = [key.name for key in script.keys]
    if len(names) > limits.KEYS:
        raise Invalid(f"An adapter has at most {limits.KEYS} keys.")
    if twice := [name for name in names if names.count(name) > 1]:
        raise Invalid(f"{twice[0]} is there twice. On the platform a key is a var or a secret, and only one.")
    Adapter.objects.select_for_update().filter(name=script.name).first()
    last = _newest(script.name)
    if last and base not in (None, last.number) and last.script != script:  # the same script is a save sent twice
        if base == 0:
            raise NameTaken(
                f"There is an adapter {script.name} already. Choose another name, or edit that one from its own page."
            )
        raise Conflict(f"{last.author} has saved {last} already. Save again to add this as the version after it.")
    return store(actor, script)


def newest_number(name: str) -> int:
    """Return the `base` to save against."""
    return last.number if (last := _newest(name)) else 0


def is_newest(name: str, source: str) -> bool:
    """Return whether saving this script would add no version."""
    last = _newest(name)
    return last is not None and last.script == draft(name, source)


def _newest(name: str) -> Version | None:
    own = Version.objects.select_related("adapter").filter(adapter__bundled=False)
    return own.filter(adapter__name=name).first() if name.isprintable() else None
