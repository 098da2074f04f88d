"""Which of an adapter's keys a name in a file stands for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from probes.core.scripts.script import Key, Script
from probes.core.targets import bundled
from probes.core.targets.target import ENV_PREFIX

_LONGEST = 1100  # no longer name is a key's


@dataclass(frozen=True)
class Match:
    """`name` is a key's, or that of a part from which the target makes a key. A guess yields to any other match."""

    name: str
    guess: bool = False
    renamed: bool = False


class Names:
    def __init__(self, script: Script, keys: Sequence[Key]) -> None:
        self._exact = {key.name for key in keys}
        self._folded: dict[str, Match] = {}
        if script.bundled:
            for name, usual_names in bundled.target(script.profile).usual_names.items():
                self._add(usual_names, Match(name, renamed=True))
        else:  # an uploaded script's key is probably what a bundled one of that name is
            for target in bundled.TARGETS.values():
                for name in self._exact.intersection(target.usual_names):
                    self._add(target.usual_names[name], Match(name, guess=True, renamed=True))
        for prefix, renamed in ((script.name, True), (ENV_PREFIX, False), ("", False)):
            for key in keys:
                self._add([prefix + key.name], Match(key.name, renamed=renamed))

    def match(self, name: str) -> Match | None:
        """A nested name such as `spring.ai.openai.api-key` is known by its end."""
        if name.strip() in self._exact:
            return Match(name.strip())
        if len(name) > _LONGEST:
            return None
        if match := self._folded.get(_folded(name)):
            return match
        parts = re.split(r"\.|:|__", name)
        for length in (3, 2, 1):
            if len(parts) > length and (match := self._folded.get(_folded("".join(parts[-length:])))):
                return Match(match.name, guess=match.guess or length == 1, renamed=True)
        return None

    def _add(self, names: Sequence[str], match: Match) -> None:
        self._folded |= dict.fromkeys(map(_folded, names), match)


def _folded(name: str) -> str:
    return re.sub(r"[\s_.:-]+", "", name.lower())
