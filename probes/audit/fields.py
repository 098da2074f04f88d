"""Columns that hold any Python string on any database.

PostgreSQL refuses NUL, and every driver refuses half a surrogate pair. Prompts and replies have both.
"""

import json
import re
from typing import TYPE_CHECKING, Any

from django.db import models

_MARK = "\ufdd0"  # a noncharacter, which Unicode keeps for a program's own use
_UNSTORABLE = re.compile(f"[\x00\ud800-\udfff{_MARK}]")
_ESCAPED = re.compile(f"{_MARK}([0-9a-f]{{4}})")

if TYPE_CHECKING:
    _Text = models.TextField[Any, Any]
else:
    _Text = models.TextField


def escape(text: str) -> str:
    return _UNSTORABLE.sub(lambda match: f"{_MARK}{ord(match[0]):04x}", text)


class AnyText(_Text):
    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else escape(str(value))

    def from_db_value(self, value: str | None, *_: object) -> str | None:
        return value and _ESCAPED.sub(lambda match: chr(int(match[1], 16)), value)


class AnyJSON(_Text):
    """JSON kept as ASCII text, since `jsonb` refuses the same characters."""

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else json.dumps(value, separators=(",", ":"))

    def from_db_value(self, value: str | None, *_: object) -> Any:
        return None if value is None else json.loads(value)
