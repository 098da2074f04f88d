"""Every cause that ClippyOps can name. The texts are in `causes.toml`; the codes are public names."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path

PLACES = ("clippyops", "config", "network", "identity", "ingress", "app", "model", "adapter")

SYMPTOMS = {
    "400": "400 Bad Request",
    "401": "401 Unauthorized",
    "403": "403 Forbidden",
    "404": "404 Not Found",
    "429": "429 Too Many Requests",
    "5xx": "5xx server errors",
    "blank": "A blank reply",
    "cut": "A cut reply",
    "connect": "Cannot connect",
    "other": "Something else",
}


@dataclass(frozen=True)
class Cause:
    code: str
    hop: str
    summary: str
    fix: str
    symptoms: list[str] = field(default_factory=lambda: ["other"])
    setting: str = ""
    credentials: bool = False  # it shows that a validation no longer holds
    warning: bool = False


_TEXTS = tomllib.loads(Path(__file__).with_name("causes.toml").read_text(encoding="utf-8"))
CAUSES = {code: Cause(code, **fields) for code, fields in _TEXTS.items()}
