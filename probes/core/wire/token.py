"""What can be read from an access token. The token itself is never kept."""

import base64
from dataclasses import dataclass, field
from typing import Any

from probes.core.reader.values import json_object
from probes.core.wire.redaction import Redactor

# Diagnosis compares these, and providers often put the client's id in `aud`.
_COMPARED = ("iss", "aud", "scope", "scp", "roles")


@dataclass(frozen=True)
class Token:
    """The signature is not checked: these are the token's claims about itself."""

    jwt: bool = False
    header: dict[str, Any] = field(default_factory=dict)
    claims: dict[str, Any] = field(default_factory=dict)
    seen_at: float = 0

    @classmethod
    def read(cls, token: str, redactor: Redactor, now: float) -> "Token":
        parts = token.split(".")
        header, claims = (decode_part(parts[0]), decode_part(parts[1])) if len(parts) == 3 else ({}, {})
        if "alg" not in header:
            return cls(seen_at=now)
        shown = {
            redactor.scrub(name): redactor.value(value, ids=name not in _COMPARED) for name, value in claims.items()
        }
        return cls(True, redactor.value(header), shown, now)

    def words(self, claim: str) -> list[str]:
        """Return a claim's values, whether it is a list or a space-separated string."""
        value = self.claims.get(claim)
        if isinstance(value, str):
            return [value] if claim in ("aud", "iss") else value.split()
        return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []

    def seconds_until(self, claim: str) -> int | None:
        value = self.claims.get(claim)
        return round(value - self.seen_at) if isinstance(value, int | float) and abs(value) < 1e15 else None


def decode_part(part: str) -> dict[str, Any]:
    """Return a JWT's header or claims, or nothing if `part` holds none."""
    try:
        return json_object(base64.urlsafe_b64decode(part + "==").decode())
    except ValueError:
        return {}
