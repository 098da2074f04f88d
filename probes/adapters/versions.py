"""Finding a stored script, and adding a version of one."""

import re
from dataclasses import asdict

from django.db import transaction

from probes.adapters.models import Adapter, Version
from probes.audit.actors import SYSTEM, Actor
from probes.core.errors import Invalid
from probes.core.scripts.script import Script
from probes.core.targets import bundled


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
