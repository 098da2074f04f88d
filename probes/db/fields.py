"""Columns that hold any Python string on any database, and searching them.

PostgreSQL refuses NUL, and every driver refuses half a surrogate pair. Prompts and replies have both.
"""

import json
import re
import string
import unicodedata
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from django.db import models
from django.db.models import Q

_MARK = "\ufdd0"  # a noncharacter, which Unicode keeps for a program's own use
_UNSTORABLE = re.compile(f"[\x00\ud800-\udfff{_MARK}]")
_ESCAPED = re.compile(f"{_MARK}([0-9a-f]{{4}})")
_ACCENTS = re.compile("[\u0300-\u036f]")  # the marks of other scripts are parts of their letters
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_JSON_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")

if TYPE_CHECKING:
    _Text = models.TextField[Any, Any]
else:
    _Text = models.TextField


def escape(text: str) -> str:
    return _UNSTORABLE.sub(lambda match: f"{_MARK}{ord(match[0]):04x}", text)


def folded(text: str) -> str:
    """Return `text` without its cases and accents, which databases do not agree on."""
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).casefold()
    return unicodedata.normalize("NFC", plain)


def search_aid(columns: Iterable[str], more: Iterable[str] = ()) -> str | None:
    """Return a row's `search_aid`: those of its columns that a database cannot fold itself, and any `more` to find.

    Every database knows the cases of ASCII letters, so a row of plain English stores nothing twice.
    """
    texts = [spelled for text in columns if (spelled := _spelled_out(text)) != text.translate(_ASCII_LOWER)]
    return "\n".join([*texts, *map(_spelled_out, filter(None, more))]) or None


def _spelled_out(text: str) -> str:
    """A tool's arguments and an error's body are JSON, where a letter may be written as its number."""
    return folded(_JSON_ESCAPE.sub(lambda match: chr(int(match[1], 16)), text))


def containing(text: str, *columns: str) -> Q:
    """Match the rows that hold `text` in any of the columns or in their `search_aid`, whatever its case and accents."""
    wanted = escape(folded(text) or text)
    in_columns = ((f"{column}__icontains", wanted) for column in columns)
    return Q(*in_columns, ("search_aid__contains", wanted), _connector=Q.OR)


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
