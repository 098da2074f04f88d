"""Recognising a list of messages, and learning the shape of its items."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from probes.core.capture.request import secrecy, signs
from probes.core.capture.request.layout import Blank, MessageShape
from probes.core.reader.values import string_leaves

_ROLE_KEYS = ("role", "sender", "author", "from", "speaker", "type", "who", "source", "actor", "message_type")
_SIDES = {
    **dict.fromkeys(("user", "human", "me", "customer", "visitor", "client", "usermessage"), "user"),
    **dict.fromkeys(("assistant", "bot", "ai", "model", "agent", "chatbot", "gpt", "apimessage"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
}
_FLAGS = {"is_user": True, "from_user": True, "is_human": True, "is_bot": False, "from_bot": False}
_CONTENT_KEYS = ("content", "text", "message", "parts", "body", "value", "msg")
_HISTORY_NAME = re.compile(r"history$|(^|_)(messages|turns|transcript)$")
_QUESTION_KEY = re.compile(r"user|human|question|inputs?|prompt|query|q")
_ANSWER_KEY = re.compile(r"assistant|bot|ai|answer|outputs?|response|reply|a")
_USUAL = MessageShape(
    {"role": "user", "content": Blank.CONTENT}, {"role": "assistant", "content": Blank.CONTENT}, is_guessed=True
)


@dataclass(frozen=True)
class History:
    shape: MessageShape
    opening: list[Any] = field(default_factory=list, repr=False)  # the system messages
    closing: list[Any] = field(default_factory=list, repr=False)  # the newest message, if the list holds it
    earlier: tuple[str, ...] = field(default=(), repr=False)


def read(name: str, items: list[Any]) -> History | None:
    """Return None if `items` is no list of messages."""
    is_named = bool(_HISTORY_NAME.search(signs.snake(name)))
    if not items:
        return History(_USUAL) if is_named else None
    sides = [_side(item) for item in items]
    if "user" not in sides and not (is_named and all(sides)):
        return _read_pairs(items) if is_named else None
    start = next((index for index, side in enumerate(sides) if side != "system"), len(items))
    users = [index for index, side in enumerate(sides) if side == "user"]
    # Some pages send an empty message of the assistant's last, for the reply to be written into.
    ends_with_user = users and not any(_content(item) for item in items[users[-1] + 1 :])
    end = users[-1] if ends_with_user else len(items)
    answers = [item for item, side in zip(items, sides, strict=True) if side == "assistant" and _content(item)]
    if users and not _content(items[users[-1]]):
        return None
    shape = _shape(items[users[-1]] if users else None, answers[-1] if answers else None, name)
    earlier = tuple(_content(items[index]) for index in users if index < end)
    return History(shape, items[:start], items[end:], earlier)


def without(shape: MessageShape, secrets: Sequence[str]) -> MessageShape:
    """A shape is written into the script, so it keeps no member that holds a secret."""

    def cleaned(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: cleaned(item) for key, item in value.items() if not is_copy(key, item)}
        return [cleaned(item) for item in value] if isinstance(value, list) else value

    def is_copy(key: str, value: Any) -> bool:
        return type(value) is str and not _is_role(key, value) and secrecy.holds_a_copy(value, secrets)

    return replace(shape, user=cleaned(shape.user), assistant=cleaned(shape.assistant))


def _content(item: Any) -> str:
    return next((text for key, text in string_leaves(item) if key.lower() in _CONTENT_KEYS and text), "")


def _side(item: Any) -> str:
    if not isinstance(item, dict):
        return ""
    for key, value in item.items():
        if signs.snake(key) in _FLAGS and isinstance(value, bool):
            return "user" if value == _FLAGS[signs.snake(key)] else "assistant"
    return next((_SIDES[text.lower()] for key, text in string_leaves(item) if _is_role(key, text)), "")


def _is_role(key: str, value: Any) -> bool:
    return isinstance(value, str) and signs.snake(key) in _ROLE_KEYS and value.lower() in _SIDES


def _shape(user: Any, assistant: Any, name: str) -> MessageShape:
    if user is None and assistant is None:
        return _USUAL
    times: list[Any] = []
    asked, answered = (_blanked(item, "", {_content(item): Blank.CONTENT}, times) for item in (user, assistant))
    if assistant is None:
        answered = _turned(asked, "", "model" if name == "contents" else "assistant")
    if user is None:
        asked = _turned(answered, "", "user")
    return MessageShape(asked, answered, user is None or assistant is None, next(iter(times), None))


def _blanked(value: Any, key: str, texts: dict[str, Blank], times: list[Any]) -> Any:
    """Keep only what is the same in every message. Whatever may be a secret, or is about this one reply, goes."""
    if isinstance(value, dict):
        members = {name: _blanked(item, name, texts, times) for name, item in value.items()}
        return {name: item for name, item in members.items() if item is not None or value[name] is None}
    if isinstance(value, list):
        elements = [_blanked(item, key, texts, times) for item in value]
        return [item for item in elements if _holds_text(item)]
    if _is_role(key, value):
        return value
    if isinstance(value, str) and value in texts:
        return texts[value]
    if isinstance(value, str) and (signs.UUID.fullmatch(value) or signs.names_an_id(key)):
        return Blank.UUID
    if signs.is_a_time(key, value):
        times.append(value)
        return Blank.TIME
    is_a_word = not isinstance(value, str) or re.fullmatch(r"[A-Za-z_/-]{0,15}", value)
    is_harmless = value is None or secrecy.is_harmless_value(key, str(value))
    return value if is_a_word and is_harmless and not signs.names_a_credential(key) else None


def _holds_text(value: Any) -> bool:
    return any(isinstance(text, Blank) and text not in (Blank.UUID, Blank.TIME) for _, text in string_leaves(value))


def _turned(value: Any, key: str, side: str) -> Any:
    """Return the shape of the other side's message, where the capture holds none."""
    if isinstance(value, dict):
        return {name: _turned(item, name, side) for name, item in value.items()}
    if signs.snake(key) in _FLAGS and isinstance(value, bool):
        return not value
    if not _is_role(key, value):
        return value
    if side == "assistant":
        side = {"human": "ai", "usermessage": "apiMessage"}.get(value.lower(), side)
    return side.upper() if value.isupper() else side.title() if value.istitle() else side


def _read_pairs(items: list[Any]) -> History | None:
    """Read a history whose items each hold a question and its answer."""
    pairs = [_pair(item) for item in items]
    if not all(question and answer and question != answer for question, answer in pairs):
        return None
    times: list[Any] = []
    shape = _blanked(items[-1], "", dict(zip(pairs[-1], (Blank.QUESTION, Blank.ANSWER), strict=True)), times)
    earlier = tuple(question for question, _ in pairs)
    return History(MessageShape(shape, None, sample_time=next(iter(times), None)), earlier=earlier)


def _pair(item: Any) -> tuple[str, str]:
    if isinstance(item, list) and len(item) == 2 and all(isinstance(text, str) for text in item):
        return item[0], item[1]
    leaves = list(string_leaves(item))
    question = next((text for key, text in leaves if _QUESTION_KEY.fullmatch(key.lower())), "")
    return question, next((text for key, text in leaves if _ANSWER_KEY.fullmatch(key.lower())), "")
