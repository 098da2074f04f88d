"""Settling the variables that a pasted command uses and does not set.

One that holds a credential, or an earlier request's answer, stays in the request as `$NAME`. Any other is refused.
"""

import re
from collections.abc import Collection

from probes.core.capture.formats.shell import SUBSTITUTED, UNSET
from probes.core.errors import Invalid

_OPEN = re.compile(rf"{UNSET}\$(?:(?:[Ee]nv:)?(\w++)|\{{(\w++)\}})|{re.escape(SUBSTITUTED)}", re.ASCII)
_WORDS = r"(?:key|token|secret|pass|password|passwd|pwd|auth|authorization|cookies?|jwt|credentials?|client_?id)"
_CREDENTIAL_NAME = re.compile(rf"{_WORDS}$", re.IGNORECASE)
_CREDENTIAL_FIELD = re.compile(rf'{_WORDS}(?:=|"\s*:\s*")[^\s"&]*$', re.IGNORECASE)
_ORIGIN = re.compile(r"(?:\w++://)?[^/?]*+")
_LOOK_BACK = 80
_LONGEST_NAME = 60
_MOST_USES = 1_000


class Variables:
    def __init__(self, answers: Collection[str], computed: Collection[str]) -> None:
        """`answers` are filled from a request's answer, and `computed` by any command."""
        self._answers, self._computed = answers, computed
        self._credentials: dict[str, None] = {}
        self._uses = 0

    @property
    def notes(self) -> list[str]:
        if not self._credentials:
            return []
        names = ", ".join(list(self._credentials)[:10])
        return [f"The text does not hold the value of {names}. Enter it as a secret."]

    def in_url(self, url: str) -> str:
        origin = _ORIGIN.match(url)
        end = origin.end() if origin else 0
        user, at, host = url[:end].rpartition("@")
        if found := _OPEN.search(host):
            raise self._refusal(found, "URL")
        return self.in_credential(user) + at + host + self.in_text(url[end:], "URL")

    def in_header(self, name: str, value: str) -> tuple[str, str]:
        if found := _OPEN.search(name):
            raise self._refusal(found, "headers")
        return name, self.in_credential(value) if _CREDENTIAL_NAME.search(name) else self.in_text(value, "headers")

    def in_credential(self, text: str) -> str:
        return _OPEN.sub(self._kept, text)

    def in_text(self, text: str, place: str) -> str:
        def settled(found: re.Match[str]) -> str:
            name = _name(found)
            before = text[max(found.start() - _LOOK_BACK, 0) : found.start()]
            if name in self._answers or _CREDENTIAL_NAME.search(name) or _CREDENTIAL_FIELD.search(before):
                return self._kept(found)
            raise self._refusal(found, place)

        return _OPEN.sub(settled, text)

    def _kept(self, found: re.Match[str]) -> str:
        self._uses += 1
        if self._uses > _MOST_USES:
            raise Invalid(f"The text uses variables that it does not set more than {_MOST_USES:,} times.")
        name = _name(found) or "TOKEN"
        if name not in self._answers and _can_be_shown(found):
            self._credentials[f"${name}" if _name(found) else SUBSTITUTED] = None
        return f"${name}"

    def _refusal(self, found: re.Match[str], place: str) -> Invalid:
        name = _name(found)
        if not name:
            problem = "another command's output, and no command is run here"
        elif not _can_be_shown(found):
            return Invalid(f"A $ in the request's {place} starts a variable. If it is text, use single quotes.")
        elif name in self._computed:
            problem = f"${name}, which another command works out, and no command is run here"
        else:
            problem = f"${name}, which the text does not set"
        return Invalid(f"The command takes part of its {place} from {problem}. Put the value in its place.")


def _name(found: re.Match[str]) -> str:
    return found[1] or found[2] or ""


def _can_be_shown(found: re.Match[str]) -> bool:
    """What follows a $ in the middle of a word may be the rest of a password."""
    before = found.string[max(found.start() - 1, 0) : found.start()]
    return len(_name(found)) <= _LONGEST_NAME and (bool(found[2]) or before in ("", *" \"'=:/"))
