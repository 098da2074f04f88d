"""Giving each conversation an id of its own, where the capture does not show who makes it."""

import re
from dataclasses import replace
from typing import Any

from probes.core.capture.formats.captured import Response
from probes.core.capture.request import secrecy, signs, supplies
from probes.core.capture.request.blueprint import IN_CLEAR, OF_A_CONVERSATION, Role
from probes.core.capture.request.guesses import Guess, Traced
from probes.core.capture.request.layout import BodyKind, Field, Members, Place
from probes.core.capture.request.supplies import Origin, Supply

_AS_CAPTURED = (*IN_CLEAR, Role.SECRET)
_FIXED_ENVELOPES = ("jsonrpc", "variables")  # JSON-RPC and GraphQL take no field of an app's own at the top
_SENT_BACK_IN = {
    Origin.JSON: (Place.BODY, "body"),
    Origin.HEADER: (Place.HEADER, "headers"),
    Origin.COOKIE: (Place.COOKIE, "cookies"),
}


def settled(chat: Traced, answer: Response | None) -> Traced:
    """`answer` is that of the capture's only message. With several, the later ones show what the page does."""
    brought = _brought_by(answer) if answer else {}
    named = [supply for supply in brought.values() if _names_one(supply.name, is_in_body=supply.origin is Origin.JSON)]
    ids = [guess.field for guess in chat.guesses if is_one(guess.field)]
    if not (ids or named):
        ids = [guess.field for guess in chat.guesses if _is_unnamed(guess.field) and _key(guess.field.name) in brought]
    # A session's id that is also sent as a cookie or a token is what proves who the user is.
    logins = {guess.field.text for guess in chat.guesses if guess.role is Role.SECRET and guess.field not in ids}
    ids = [field for field in ids if field.text not in logins]
    guesses = (_settled(it, brought.get(_key(it.field.name))) if it.field in ids else it for it in chat.guesses)
    chat = replace(chat, guesses=tuple(guesses))
    return _sending_back(chat, named[0]) if named and _lacks_an_id(chat) else chat


def is_one(field: Field) -> bool:
    is_bots_name = field.place is Place.PATH and field.name == "chat_id"  # as often as not, after /chat/
    is_named = _names_one(field.name, is_in_body=field.place not in (Place.HEADER, Place.COOKIE))
    return is_named and not (is_bots_name or " " in field.text or signs.CREDENTIAL.search(field.text))


def _names_one(name: str, *, is_in_body: bool) -> bool:
    """A session in a header or a cookie is a sign-in."""
    if signs.names_a_credential(name) or not (is_in_body or "session" not in name.lower()):
        return False
    is_id = signs.names_an_id(name) and signs.names_a_conversation(name)
    return is_id or signs.snake(name) in ("conversation", "thread", "session")


def _is_unnamed(field: Field) -> bool:
    """An id whose name says nothing of what it is for. If the answer brings it back, it is the conversation's."""
    kinds = (signs.names_a_credential, signs.names_a_message, signs.names_something_lasting)
    is_known = secrecy.is_harmless(field) or any(names(field.name) for names in kinds)
    is_id = signs.is_generated(field.text) and not signs.CREDENTIAL.search(field.text)
    return field.place in (Place.BODY, Place.QUERY) and is_id and not is_known


def _key(name: str) -> str:
    return signs.snake(name).removeprefix("x_")


def _brought_by(answer: Response) -> dict[str, Supply]:
    """Return every single word that the answer has, by its name."""
    places = dict.fromkeys(path for path, leaf in supplies.outer_leaves(answer) if leaf and " " not in str(leaf))
    offered = [
        Supply(Origin.JSON, "_".join(map(str, path[-2:] if path[-1] == "id" else path[-1:])), path)
        for path in places
        if all(isinstance(step, str) for step in path)
    ]
    offered += [Supply(Origin.HEADER, name.lower()) for name, _ in answer.headers]
    offered += [Supply(Origin.COOKIE, name) for name, _ in supplies.cookies(answer)]
    found: dict[str, Supply] = {}
    for supply in offered:
        found.setdefault(_key(supply.name), supply)
    return found


def _settled(guess: Guess, supply: Supply | None) -> Guess:
    field = guess.field
    if guess.role is Role.CONVERSATION_UUID:
        return replace(guess, renewal=supply)
    if guess.role not in _AS_CAPTURED or guess.renewal or isinstance(field.value, bool):
        return guess
    if field.text and isinstance(field.value, str):
        return replace(guess, role=Role.CONVERSATION_UUID, renewal=supply)
    # The first message has none, or has a number: only a server can count conversations.
    supply = supply or Supply(Origin.JSON, field.name, (field.name,))
    return replace(guess, role=Role.CARRIED, supply=supply, at_first=None if field.text else field)


def _lacks_an_id(chat: Traced) -> bool:
    body = chat.layout.body
    if chat.layout.body_kind not in (BodyKind.JSON, BodyKind.FORM) or not isinstance(body, Members):
        return False
    has_one = any(guess.role in OF_A_CONVERSATION or is_one(guess.field) for guess in chat.guesses)
    return not (has_one or chat.layout.histories() or any(name in _FIXED_ENVELOPES for name, _ in body.items))


def _sending_back(chat: Traced, supply: Supply) -> Traced:
    """A first message has no id yet, so the capture cannot show its field. It is given the answer's name for it."""
    name, layout = supply.name, chat.layout
    place, part = _SENT_BACK_IN[supply.origin]
    members = getattr(layout, part)
    if not re.fullmatch(r"[A-Za-z_][\w-]*", name, re.ASCII) or name in dict(members.items):
        return chat
    field = Field(f"{place}.{name}", place, name, f"{place.title()} {name}", "")
    added: dict[str, Any] = {part: Members((*members.items, (name, field)))}
    note = (
        f"The answer brings {name}, so later messages send it back under that name. "
        "That is a guess, which a HAR of two messages would settle."
    )
    guess = Guess(field, Role.CARRIED, supply=supply)
    return replace(chat, layout=replace(layout, notes=(*layout.notes, note), **added), guesses=(*chat.guesses, guess))
