"""Finding a stored script, and adding a version of one."""

import re
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import count
from pathlib import PurePath

from django.db import transaction

from probes.adapters import corrections
from probes.adapters.models import Adapter, Version
from probes.audit.actors import SYSTEM, Actor, Right
from probes.core.config import limits, script_size, values
from probes.core.errors import Conflict, Invalid, Refused
from probes.core.scripts import check, keys
from probes.core.scripts.script import Key, Script
from probes.core.targets import bundled

_RESERVED = ("new", "try")  # these are pages beside the adapters' own
_CANNOT_RUN = ("syntax", "pattern_incomplete")


class NameTaken(Conflict):
    """A script that was meant to be a new adapter has the name of another."""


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
    return bundled.target(script.profile).mended_since(script.digest)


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
        generated=script.generated,
        author=actor.name,
    )
    actor.record("adapter.saved", adapter.name, f"version {version.number}")
    return version


def name_of(filename: str) -> str:
    return re.sub(r"[^a-z0-9_-]+", "-", PurePath(filename).stem.lower()).strip("-_")


def name_for_copy(name: str) -> str:
    """Return a name that no adapter has, for a copy of this one."""
    candidates = (f"my-{name}-{number}" if number > 1 else f"my-{name}" for number in count(1))
    return next(candidate for candidate in candidates if not _newest(candidate))


def draft(name: str, source: str) -> Script:
    """Return the script with its keys: those that it reads, with the corrections made to its last version."""
    if not script_size.fits(source):
        raise Invalid({"source": f"The script is {script_size.OVER_THE_LIMIT}."})
    name, found = name.strip().lower(), keys.find(source)
    if last := _newest(name):
        found = corrections.carry_over(last, found)
    return Script(name, source, found)


def save(actor: Actor, name: str, source: str, base: int | None = None) -> Version:
    """`base` is the newest version that the actor knew of, or 0 if they believe the name to be new.

    Only a script that cannot run at all is refused: the check can be wrong, and a probe will tell.
    """
    actor.require(Right.ADMINISTER, name)
    return _check_and_store(actor, draft(name, source), base)


def save_generated(actor: Actor, name: str, source: str, base: int) -> Version:
    """For a script that ClippyOps wrote. It holds none of the actor's code, so it needs no administrator."""
    actor.require(right_to_generate(actor, name), name)
    return _check_and_store(actor, replace(draft(name, source), generated=True), base)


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


def correct(actor: Actor, version: Version, corrected: Sequence[Key]) -> Version:
    """Versions never change, so corrected keys make a new one."""
    actor.require(Right.ADMINISTER, version.adapter.name)
    if version.adapter.bundled:
        raise Refused("A bundled adapter cannot be changed. Save a copy under another name.")
    for key in corrected:
        values.clean_name(key.name)
        if key.secret and key.default:
            raise Invalid(f"The secret {key.name} cannot have a default, which would be stored in clear.")
    return _store_unless_stale(actor, replace(version.script, keys=tuple(corrected)), version.number)


def newest_number(name: str) -> int:
    """Return the `base` to save against."""
    return last.number if (last := _newest(name)) else 0


def is_newest(name: str, source: str) -> bool:
    """Return whether saving this script would add no version."""
    last = _newest(name)
    return last is not None and last.script == draft(name, source)


def _check_and_store(actor: Actor, script: Script, base: int | None) -> Version:
    require_usable_name(script.name)
    if fatal := [problem for problem in check.problems(script.source) if problem.code in _CANNOT_RUN]:
        raise Invalid({"source": f"Line {fatal[0].line}: {fatal[0].message}"})
    return _store_unless_stale(actor, script, base)


@transaction.atomic
def _store_unless_stale(actor: Actor, script: Script, base: int | None) -> Version:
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


def _newest(name: str) -> Version | None:
    own = Version.objects.select_related("adapter").filter(adapter__bundled=False)
    return own.filter(adapter__name=name).first() if name.isprintable() else None
