"""Turning a file into a change, by matching what it holds with the adapter's keys."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from probes.adapters.models import Version
from probes.core.config import not_replies
from probes.core.config.settings import PROXY_PASSWORD, TOLD_VARS, split_proxy_login
from probes.core.errors import Invalid
from probes.core.reader.output import NOT_REPLIES_VAR
from probes.core.scripts.script import Key, Script
from probes.core.targets import bundled
from probes.core.targets.target import ENV_PREFIX
from probes.environments.diff import Difference
from probes.environments.imports import formats
from probes.environments.imports.found import MOST_ENTRIES, Found, listed
from probes.environments.imports.placeholders import is_placeholder
from probes.environments.models import Revision
from probes.environments.plans import Change

_MOST_NOTES = 50
_LONGEST_NAME = 1100  # no longer name is a key's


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


@dataclass(frozen=True)
class _Match:
    """`name` is a key's, or that of a part from which the target makes a key. A guess yields to any other match."""

    name: str
    guess: bool = False
    renamed: bool = False


class _Names:
    """Which of an adapter's keys a name in a file stands for."""

    def __init__(self, script: Script, keys: Sequence[Key]) -> None:
        self._exact = {key.name for key in keys}
        self._folded: dict[str, _Match] = {}
        if script.bundled:
            for name, usual_names in bundled.target(script.profile).usual_names.items():
                self._add(usual_names, _Match(name, renamed=True))
        else:  # an uploaded script's key is probably what a bundled one of that name is
            for target in bundled.TARGETS.values():
                for name in self._exact.intersection(target.usual_names):
                    self._add(target.usual_names[name], _Match(name, guess=True, renamed=True))
        for prefix, renamed in ((script.name, True), (ENV_PREFIX, False), ("", False)):
            for key in keys:
                self._add([prefix + key.name], _Match(key.name, renamed=renamed))

    def match(self, name: str) -> _Match | None:
        """A nested name such as `spring.ai.openai.api-key` is known by its end."""
        if name.strip() in self._exact:
            return _Match(name.strip())
        if len(name) > _LONGEST_NAME:
            return None
        if match := self._folded.get(_folded(name)):
            return match
        parts = re.split(r"\.|:|__", name)
        for length in (3, 2, 1):
            if len(parts) > length and (match := self._folded.get(_folded("".join(parts[-length:])))):
                return _Match(match.name, guess=match.guess or length == 1, renamed=True)
        return None

    def _add(self, names: Sequence[str], match: _Match) -> None:
        self._folded |= dict.fromkeys(map(_folded, names), match)


def _folded(name: str) -> str:
    return re.sub(r"[\s_.:-]+", "", name.lower())


@dataclass(frozen=True)
class _Entry:
    name: str  # as the file has it
    value: str
    match: _Match


def read(text: str, revision: Revision) -> Import:
    found = formats.read(text)
    found.notes = list(dict.fromkeys(found.notes))[:_MOST_NOTES]
    moved_to = _version(found, revision)
    version = moved_to or revision.version
    keys = {key.name: key for key in revision.keys_for(version.script)}
    names, target = _Names(version.script, list(keys.values())), bundled.target(version.script.profile)

    _take_told_vars(found, names)
    entries, without_value = _entries(found, names, keys)
    chosen = _chosen(entries, keys, found)
    values = {name: entry.value for name, entry in chosen.items()}
    if target.join_parts:
        values = target.join_parts(values, keys)
    marked = [match.name for name in set(found.marked_secret) if (match := names.match(name))]
    hideable = version.script.hideable_urls.intersection(marked, keys)
    keys |= {name: replace(keys[name], secret=True) for name in hideable if "://" in values.get(name, "")}
    settings: dict[str, str | None] = {keys[name].setting: value for name, value in values.items() if name in keys}
    settings |= _other_settings(found, without_value)
    unused = [name for name in values if name not in keys]

    if unset := [name for name in without_value if name not in values]:
        found.notes.append(f"Left as it is, since the value is blank, masked or a placeholder: {listed(unset)}.")
    if renamed := [entry for name, entry in chosen.items() if entry.match.renamed and name in keys]:
        found.notes.append(f"Read {', '.join(f'{listed([entry.name])} as {entry.match.name}' for entry in renamed)}.")
    hidden = [key.setting for key in keys.values() if key.name in marked and not key.secret]
    if hidden:
        found.notes.append(f"A secret in the file, but a var of this adapter, so stored in clear: {listed(hidden)}.")
    found.unknown += [chosen[name].name if name in chosen else name for name in unused]
    _note_unknown(found, version, keys)
    _note_better_adapter(found, version, names)
    if not (settings or without_value or moved_to):
        kinds = "Import takes a .env file, JSON, YAML or curl commands."
        raise Invalid(" ".join(["Nothing in it is a setting of this adapter.", *found.notes, kinds]))
    change = Change(settings, version=moved_to, reason=f"imported from a {found.kind}")
    return Import(found.kind, change, found.notes, hidden)


def _take_told_vars(found: Found, names: _Names) -> None:
    """An export holds vars that are not stored as vars: one is a setting here, and a validation finds the other."""
    told = {_folded(prefix + name): name for name in TOLD_VARS for prefix in ("", ENV_PREFIX)}
    others = []
    for name, value in found.keys:
        if _folded(name) not in told or names.match(name):
            others.append((name, value))
        elif told[_folded(name)] == NOT_REPLIES_VAR:
            found.others.append((not_replies.SETTING, value))
    found.keys = others


def _entries(found: Found, names: _Names, keys: dict[str, Key]) -> tuple[list[_Entry], list[str]]:
    """Return the entries that hold a value for the adapter, and the names of those that hold none."""
    entries, without_value = [], []
    for name, value in found.keys:
        if (match := names.match(name)) is None:
            if name not in found.implied:
                found.unknown.append(name)
            continue
        key = keys.get(match.name)
        # A blank clears a var only under the var's own name: templates are full of blanks for other tools.
        if value is None or is_placeholder(value, key) or (match.renamed and not value.strip()):
            without_value.append(match.name if key else name)
        else:
            entries.append(_Entry(name, value, match))
    return entries, without_value


def _chosen(entries: list[_Entry], keys: dict[str, Key], found: Found) -> dict[str, _Entry]:
    chosen: dict[str, _Entry] = {}
    passed_over = []
    for entry in sorted(entries, key=lambda entry: entry.match.guess):
        first = chosen.setdefault(entry.match.name, entry)
        if first.value == entry.value:
            continue
        if entry.match.guess == first.match.guess:
            key = keys.get(entry.match.name)
            raise _given_twice(key.setting if key else entry.match.name, first.name, entry.name)
        passed_over.append(entry.name)
    found.leave_out("another name in the file fits the key better", passed_over)
    return chosen


def _other_settings(found: Found, without_value: list[str]) -> dict[str, str]:
    settings: dict[str, str] = {}
    for setting, value in split_proxy_login(found.others):
        key = Key(setting, secret=True) if setting == PROXY_PASSWORD else None
        if value is None or (setting != not_replies.SETTING and is_placeholder(value, key)):
            without_value.append(setting)
        elif settings.setdefault(setting, value) != value:
            raise _given_twice(setting)
    return settings


def _given_twice(setting: str, *names: str) -> Invalid:
    where = f" ({listed(names)})" if names else ""
    return Invalid({setting: f"It is given twice, with different values{where}. Remove one."})


def _note_unknown(found: Found, version: Version, keys: dict[str, Key]) -> None:
    """An import does not move an environment to a newer script, but says when the file needs one."""
    if not found.unknown:
        return
    found.leave_out("the adapter has no such key", found.unknown)
    found.notes[-1] += f" Its keys are {listed(keys) or 'none'}."
    newest = version.adapter.versions.first() or version
    new_keys = [key for key in newest.script.keys if key.name not in keys]
    names = _Names(newest.script, new_keys)
    matched = {match.name for name in found.unknown[:MOST_ENTRIES] if (match := names.match(name))}
    if needed := [key.name for key in new_keys if key.name in matched]:
        found.notes.append(
            f"These settings need {listed(needed)}, which {version} lacks, so they may not work on it. "
            f"Choose {newest} in the environment's settings, then import them again."
        )


def _note_better_adapter(found: Found, version: Version, own: _Names) -> None:
    def count_fitting(names: _Names) -> int:
        return len({match.name for name, _ in found.keys if (match := names.match(name))})

    for script in map(bundled.load, bundled.TARGETS if found.fits is None else found.fits) if found.unknown else ():
        if script.name != version.script.profile and count_fitting(_Names(script, script.keys)) > count_fitting(own):
            found.notes.insert(
                0,
                f"These settings fit the {script.name} adapter better than {version}. "
                "If they are for it, choose it in the environment's settings, then import them again.",
            )
            return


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
