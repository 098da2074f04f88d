"""What differs between two states of an environment. Of a secret it tells only that it changed."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass

from probes.adapters.models import Version
from probes.core.config import not_replies
from probes.core.text import excerpt
from probes.environments.models import Revision, Secret

_SHORT = 200  # characters of a value that fit on a line
_LEAD = 40  # characters to show before a change


@dataclass(frozen=True)
class Difference:
    setting: str
    before: str | None
    after: str | None

    @property
    def secret(self) -> bool:
        return bool(Secret.name_of(self.setting))

    @property
    def verb(self) -> str:
        return "set" if self.before is None else "removed" if self.after is None else "changed"

    @property
    def is_long(self) -> bool:
        """Whether one line of each value would leave something out, if only white space."""
        return any(value and excerpt(value, _SHORT) != value for value in (self.before, self.after))

    def __str__(self) -> str:
        if self.secret or self.after is None:
            return f"{self.setting} {self.verb}"
        if self.before is None and not self.after:
            return f"{self.setting} set, blank"
        before, after = self.before or "(blank)", self.after or "(blank)"
        if before != after and before.split() == after.split():
            return f"{self.setting} changed, in its white space only"
        return f"{self.setting}: {_from_first_change(before, after)} → {_from_first_change(after, before)}"


def _from_first_change(value: str, other: str) -> str:
    """Return `value` on one line. Where a cut could hide how it differs from `other`, their common start goes."""
    value, other = " ".join(value.split()), " ".join(other.split())
    skipped = len(os.path.commonprefix([value, other])) - _LEAD
    if max(len(value), len(other)) <= _SHORT or skipped <= 0:
        return excerpt(value, _SHORT)
    return "…" + excerpt(value[skipped:], _SHORT)


def shown(tier: str, version: Version, settings: Mapping[str, str]) -> dict[str, str]:
    """Return all but the secrets as people should see them: defaults filled in, the CA bundle in short."""
    stored = {name.removeprefix("vars."): value for name, value in settings.items() if name.startswith("vars.")}
    filled = {f"vars.{name}": value for name, value in version.script.with_defaults(stored, secret=False).items()}
    rest = {name: value for name, value in settings.items() if not name.startswith("vars.")}
    if bundle := rest.get("connection.ca_bundle"):
        digest = hashlib.sha256(bundle.encode()).hexdigest()[:16]
        rest["connection.ca_bundle"] = f"{bundle.count('BEGIN CERTIFICATE')} certificate(s), SHA-256 {digest}…"
    if texts := rest.get(not_replies.SETTING):
        rest[not_replies.SETTING] = ", ".join(f"“{text}”" for text in texts.splitlines())
    return {"tier": tier, "adapter": str(version), **filled, **rest}


def of_values(before: Mapping[str, str], after: Mapping[str, str]) -> list[Difference]:
    names = dict.fromkeys([*after, *before])
    return [
        Difference(name, before.get(name), after.get(name)) for name in names if before.get(name) != after.get(name)
    ]


def of_secret(name: str, *, was_set: bool, is_set: bool) -> Difference:
    return Difference(Secret.setting_of(name), "set" if was_set else None, "set" if is_set else None)


def between(before: Revision | None, after: Revision) -> list[Difference]:
    if before == after:
        return []
    old = shown(before.tier, before.version, before.settings) if before else {}
    had, has = before.stored_secrets if before else {}, after.stored_secrets
    changed = [name for name in sorted({*had, *has}) if had.get(name) != has.get(name)]
    secrets = [of_secret(name, was_set=name in had, is_set=name in has) for name in changed]
    return of_values(old, shown(after.tier, after.version, after.settings)) + secrets
