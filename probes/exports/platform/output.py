"""What a script printed and raised on the platform. It ran with the real secrets, and may quote them."""

import re
from collections.abc import Mapping
from typing import Any

from probes.core.text import visible
from probes.core.wire.redaction import SHORTEST, Redactor

_PARTS = {"traceback": "", "stderr": "Standard error:\n", "stdout": "Standard output:\n"}
_READ = 200_000
_SHOWN = 4000
# A token that was issued to the script there is unknown here, so it can be found only by what stands before it.
_TOKENS = (
    re.compile(r"\b(?:Bearer|Basic) +([\w.~+/=-]{12,})", re.IGNORECASE),
    re.compile(r"(?:secret|password|token|api[_-]?key|cookie)'(?::|,) b?'([^']+)", re.IGNORECASE),
    re.compile(r"(?:secret|password|token|api[_-]?key)(?:=|: )['\"]?([\w.~+/%=-]{12,})", re.IGNORECASE),
)


def redacted(answer: Mapping[str, Any], redactor: Redactor, secrets: Mapping[str, str]) -> str:
    """Return the end of each part, which is where the error is."""
    short = [value for value in secrets.values() if 0 < len(value) < SHORTEST]
    patterns = [*_TOKENS, *(re.compile(rf"(?<!\w)({re.escape(value)})(?!\w)") for value in short)]
    parts = []
    for name, title in _PARTS.items():
        if text := redactor.scrub(str(answer.get(name) or "")[-_READ:], also=patterns).strip():
            shown = text if len(text) <= _SHOWN else f"…{text[-_SHOWN:]}"
            parts.append(title + visible(shown))
    return "\n\n".join(parts)
