"""Telling a value from what people write in place of one."""

import re

from probes.core.scripts.script import Key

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
