"""Which captured values may be stored in clear. A value is a secret until it is known to be harmless."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import unquote_plus

from probes.core.capture.request import signs
from probes.core.capture.request.layout import Field, Place

_SHORTEST_COPY = 4

# What HTTP, OAuth, GraphQL, JSON Schema and the chat APIs put under these names is public.
_PUBLIC_NAME = re.compile(
    r"(.*_)?(model|deployment|version|type|format|mode|lang|language|locale|time_?zone|role|scope|audience)(_name)?"
    r"|accept|origin|referer|x_requested_with|\w+_beta|resource|tenant|realm|encoding|xmlns|sha256_hash"
    r"|operation_name|jsonrpc|method|action|event|kind|trigger|status|name|title|description|required|enum"
    r"|stream|temperature|top_[pk]|seed|stop|max_\w+|limit|tool_choice|reasoning_effort"
    r"|system(_prompt|_message|_content|_text)?|instructions|content|text|sender|author|from"
)
_TOO_PLAIN = re.compile(r"\W*|true|false|null|none|-?\d{1,3}(\.\d{1,3})?|\w{1,2}", re.IGNORECASE)
_WORDS = re.compile(r"(?:[A-Z]?[a-z]{1,15}+(?![a-z])|[-_.:@$~])*+")
_SENTENCE = re.compile(r"\S+ \S+ \S+[.?!:](\s|$)")


@dataclass(frozen=True)
class Marks:
    """The values that the user has called secret or harmless. Each mark holds for every copy of its value."""

    secret: frozenset[str] = frozenset()
    harmless: frozenset[str] = frozenset()


NO_MARKS = Marks()


def is_harmless(field: Field) -> bool:
    if field.holds_prompt or (field.place is Place.PATH and is_words(field.text)):
        return True
    is_graphql = field.name == "query" and signs.GRAPHQL.match(field.text)
    return bool(is_graphql) or is_harmless_value(field.name, field.text)


def is_harmless_value(name: str, text: str) -> bool:
    if _TOO_PLAIN.fullmatch(text.strip()):
        return True
    if signs.is_url(text):
        return not re.search(r"[?#@]", text) and all(map(_is_plain_segment, text.split("/")[3:]))
    if _PUBLIC_NAME.fullmatch(signs.snake(name)) or _names_a_thing(name):
        return True
    return bool(_SENTENCE.search(text[:500]))


def is_words(segment: str) -> bool:
    """Tell whether a piece of a path reads as a route's name does."""
    return bool(_WORDS.fullmatch(segment))


def holds_a_copy(text: str, secrets: Iterable[str]) -> bool:
    forms = (text, unquote_plus(text))
    return any(
        secret in form if len(secret) >= signs.SHORTEST_UNIQUE else secret == form
        for secret in secrets
        if len(secret) >= _SHORTEST_COPY
        for form in forms
    )


def _is_plain_segment(segment: str) -> bool:
    return is_words(segment) or (len(segment) < 8 and not signs.is_like_an_id(segment))


def _names_a_thing(name: str) -> bool:
    """The id of a bot, a conversation or a message says which one is meant, and opens nothing."""
    kinds = (signs.names_something_lasting, signs.names_a_conversation, signs.names_a_message)
    return signs.names_an_id(name) and (name == "id" or any(names(name) for names in kinds))
