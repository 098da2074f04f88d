"""Turning a file into a change: recognising its kind, and matching its keys with the adapter's."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from probes.adapters.models import Version
from probes.core.config import configfile, limits
from probes.core.errors import Invalid
from probes.core.scripts.script import Key
from probes.core.text import excerpt
from probes.environments.diff import Difference
from probes.environments.importing import curl_commands, documents, envfile
from probes.environments.importing.found import Found
from probes.environments.models import Revision
from probes.environments.plans import Change

_MOST_ENTRIES = 5_000
_MASK = re.compile(r"[*•●]{3,}|\[redacted\]", re.IGNORECASE)
# Each matches a whole value. `$NAME` must look like a variable, since a real secret can start with a $.
_PLACEHOLDER = re.compile(
    r"|null|none|redacted|x{3,}|\.{3}|…|todo|(change|replace)[-_ ]?me|your[-_ ][a-z_ -]{2,40}"
    r"|<[\w .'-]{1,60}>|\$\{[\w.]+(:?[-?=][^}]*)?\}|\$?\{\{[\w. ]+\}\}|\$\([\w /.<-]+\)|%[a-z_]+%"
    r"|(?-i:\$[A-Z_][A-Z0-9_]*)|\$[a-z_]*(secret|_id|key|token)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Import:
    kind: str
    change: Change
    notes: list[str]
    hidden: list[str]  # vars that the file calls secrets

    def preview(self, differences: Sequence[Difference]) -> list[Difference]:
        return [
            replace(difference, after="(hidden)") if difference.setting in self.hidden else difference
            for difference in differences
        ]


def read(text: str, revision: Revision) -> Import:
    if len(text.encode("utf-8", "surrogatepass")) > limits.IMPORT_BYTES:
        raise Invalid("An import may have 1 MB at most.")
    text = text.removeprefix("\ufeff")
    reader = (
        curl_commands if curl_commands.looks_like_it(text) else documents if configfile.holds_json(text) else envfile
    )
    found = reader.read(text)
    if len(found.keys) > _MOST_ENTRIES:
        raise Invalid(f"The file has more than {_MOST_ENTRIES:,} keys.")
    version = _version(found, revision)
    keys = _by_name(revision.keys_for((version or revision.version).script))

    entries, kept = [(setting, value) for setting, value in found.others if value is not None], []
    for name, value in found.keys:
        if (key := _match(name, keys)) is None:
            found.unknown.append(name)
        elif value is None or _MASK.fullmatch(value) or (key.secret and _PLACEHOLDER.fullmatch(value.strip())):
            kept.append(key)
        else:
            entries.append((key.setting, value))
    settings: dict[str, str | None] = {}
    for setting, value in entries:
        if settings.setdefault(setting, value) != value:
            raise Invalid({setting: "It is given twice, with different values. Remove one."})

    if names := [key.name for key in kept if key.setting not in settings]:
        found.notes.append(f"Left as it is, since the value is blank, masked or a placeholder: {_listed(names)}.")
    hidden = [key.setting for name in found.marked_secret if (key := _match(name, keys)) and not key.secret]
    if hidden:
        found.notes.append(f"A secret in the file, but a var of this adapter, so stored in clear: {_listed(hidden)}.")
    if found.unknown:
        found.notes.append(f"Left out, since the adapter has no such key: {_listed(found.unknown)}.")
        found.notes.append(f"Its keys are {_listed([key.name for key in keys.values()]) or 'none'}.")
    if not (settings or kept or version):
        kinds = "Import takes a .env file, JSON, or curl commands."
        raise Invalid(" ".join(["Nothing in it is a setting of this adapter.", *found.notes, kinds]))
    change = Change(settings, version=version, reason=f"imported from a {found.kind}")
    return Import(found.kind, change, list(dict.fromkeys(found.notes))[:50], hidden)


def _version(found: Found, revision: Revision) -> Version | None:
    """Return the stored adapter that the file is for, if that is not the environment's own."""
    stored, name = Version.objects.select_related("adapter"), found.adapter.lower().removesuffix(".py")
    if found.script is not None and found.script != revision.script.source:
        version = stored.filter(source=found.script).first()
    elif name and name != revision.script.name:
        version = stored.filter(adapter__name=name).first() if name.isprintable() else None
    else:
        return None
    if version is None:
        found.notes.append(f"The file's adapter is not stored here, so {revision.version} stays. An admin can add it.")
    return version


def _by_name(keys: Sequence[Key]) -> dict[str, Key]:
    return {_folded(key.name): key for key in keys} | {key.name: key for key in keys}


def _match(name: str, keys: dict[str, Key]) -> Key | None:
    folded = _folded(name)
    return keys.get(name.strip()) or keys.get(folded) or keys.get(folded.removeprefix("clippy"))


def _folded(name: str) -> str:
    return re.sub(r"[\s_.-]", "", name.lower())


def _listed(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    listed = ", ".join(excerpt(name, 60) for name in names[:50])
    return f"{listed} and more" if len(names) > 50 else listed
