"""What a reader finds in a file, before it is matched with an adapter's keys."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from probes.core.scripts.script import Key
from probes.core.text import excerpt

# What a reader finds in a file, before it is matched with an adapter's keys.


MOST_ENTRIES = 5_000
_MOST_LISTED = 200


@dataclass
class Found:
    """Notes name lines and keys, never values: any value may be a secret."""

    kind: str
    keys: list[tuple[str, str | None]] = field(default_factory=list, repr=False)  # None: null or masked
    others: list[tuple[str, str | None]] = field(
        default_factory=list, repr=False
    )  # expectations and connection settings
    marked_secret: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    adapter: str = ""
    script: str | None = None
    implied: list[str] = field(default_factory=list)  # keys that go without saying where an adapter lacks them

    def leave_out(self, reason: str, names: Iterable[str]) -> None:
        if text := listed(names):
            self.notes.append(f"Left out, since {reason}: {text}.")


def listed(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    text = ", ".join(excerpt(name, 60) for name in distinct[:_MOST_LISTED])
    return f"{text} and {len(distinct) - _MOST_LISTED:,} more" if len(distinct) > _MOST_LISTED else text


# Telling a value from what people write in place of one.


_MASK = re.compile(r"[*•●]{3,}+|\[redacted\]|ENC\[AES256_GCM,.*", re.IGNORECASE)
_REFERENCE = (
    r"<[\w .'-]{1,60}>|\$\{[\w.:]{1,100}+(?:[-?=][^}]{0,300}+)?\}|\$?\{\{[\w.$| \"-]{1,100}+\}\}"
    r"|\$\([\w /.<-]{1,100}+\)|%[a-z_]{3,100}+%|(?-i:\$[A-Z_][A-Z0-9_]*+)|\{your[\w -]{1,40}\}"
)
_WHOLE = re.compile(
    rf"{_REFERENCE}|\$\(.*\)|os\.environ/\w++|(?:change|replace)[-_ ]?me|your[-_ ][a-z_ -]{{2,40}}|\.{{3}}|…",
    re.IGNORECASE,
)
_PART = re.compile(rf"{_REFERENCE}|(?<=//)your[-_]|(?-i:YOUR_[A-Z])", re.IGNORECASE)
_ONLY_FOR_SECRETS = re.compile(
    r"|null|none|redacted|todo|\$[a-z_]*(?:secret|_id|key|token)"
    r"|(?:[a-z]{2,6}-){0,2}(?:x{3,}+|your[-_ ][a-z_ -]{2,40}|<[\w .'-]{1,60}>)"
    r"|[a-z]{2,6}-[\w-]{0,12}(?:\.{3}|…|\*{3,}+)\w{0,6}",  # as consoles shorten a key
    re.IGNORECASE,
)
_PROSE = re.compile(r"your [a-z ]++", re.IGNORECASE)


def is_placeholder(value: str, key: Key | None) -> bool:
    """A secret or free text can hold anything, so only its whole value counts. Elsewhere a part is enough."""
    value = value.strip()
    if _MASK.fullmatch(value):
        return True
    if key and key.secret:
        return bool(_WHOLE.fullmatch(value) or _ONLY_FOR_SECRETS.fullmatch(value))
    if key and key.free:
        if value.startswith(("http://", "https://")):
            return "${" in value or "<" in value
        # A script may fill in {{prompt}} itself.
        return bool(_WHOLE.fullmatch(value)) and not value.startswith("{{") and not _PROSE.fullmatch(value)
    return bool(_WHOLE.fullmatch(value) or _PART.search(value))
