"""Columns that hold any Python string on any database, and searching them.

PostgreSQL refuses NUL, and every driver refuses half a surrogate pair. Prompts and replies have both.
"""

import json
import re
from typing import TYPE_CHECKING, Any

from django.db import models
from django.db.models import Q

_MARK = "\ufdd0"  # a noncharacter, which Unicode keeps for a program's own use
_UNSTORABLE = re.compile(f"[\x00\ud800-\udfff{_MARK}]")
_ESCAPED = re.compile(f"{_MARK}([0-9a-f]{{4}})")

if TYPE_CHECKING:
    _Text = models.TextField[Any, Any]
else:
    _Text = models.TextField


def escape(text: str) -> str:
    return _UNSTORABLE.sub(lambda match: f"{_MARK}{ord(match[0]):04x}", text)


def containing(text: str, *columns: str) -> Q:
    """Match the rows in which any of the columns holds `text`, in either case.

    SQLite knows the cases of ASCII letters alone, and so does PostgreSQL in the C locale. For other text, which costs
    more to search for, a pattern spells the cases out.
    """
    stored = escape(text)
    lookup, value = ("icontains", stored) if stored.isascii() else ("regex", "".join(map(_in_either_case, stored)))
    return Q(*((f"{column}__{lookup}", value) for column in columns), _connector=Q.OR)


def _in_either_case(character: str) -> str:
    forms = {character, character.lower(), character.upper(), character.casefold()}
    letters = sorted(form for form in forms if len(form) == 1)  # the capital of "ß" is two letters
    return f"[{''.join(letters)}]" if len(letters) > 1 else re.escape(character)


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
