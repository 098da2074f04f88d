"""Giving each conversation an id of its own, where the capture does not show who makes it."""

from dataclasses import replace

from probes.core.capture.formats.captured import Response
from probes.core.capture.request import signs, supplies
from probes.core.capture.request.blueprint import Role
from probes.core.capture.request.guesses import Guess, Traced
from probes.core.capture.request.layout import BodyKind, Field, Members, Place
from probes.core.capture.request.supplies import Origin, Supply

_AS_CAPTURED = (Role.VAR, Role.FIXED, Role.SECRET)
_OF_A_CONVERSATION = (Role.CONVERSATION, Role.CONVERSATION_UUID, Role.CARRIED)
_FIXED_ENVELOPES = ("jsonrpc", "variables")  # JSON-RPC and GraphQL take no field of an app's own at the top


def settled(chat: Traced, answer: Response | None) -> Traced:
    """`answer` is that of the capture's only message. With several, the later ones show what the page does."""
    brought = _brought_by(answer)
    # A session's id that is also sent as a cookie or a token is what proves who the user is.
    logins = {guess.field.text for guess in chat.guesses if guess.role is Role.SECRET and not is_one(guess.field)}
    guesses = (guess if guess.field.text in logins else _settled(guess, brought) for guess in chat.guesses)
    chat = replace(chat, guesses=tuple(guesses))
    return _sending_back(chat, next(iter(brought.values()))) if brought and _lacks_an_id(chat) else chat


def is_one(field: Field) -> bool:
    if field.place is Place.COOKIE or signs.CREDENTIAL.search(field.text) or not _names_one(field.name):
        return False
    # What follows /chat/ is as often the chatbot's name, and a session in a header is a sign-in.
    is_ambiguous = (field.place is Place.PATH and field.name == "chat_id") or (
        field.place is Place.HEADER and "session" in field.name.lower()
    )
    return not (is_ambiguous or signs.names_a_credential(field.name) or " " in field.text)


def _names_one(name: str) -> bool:
    is_id = signs.names_an_id(name) and signs.names_a_conversation(name)
    return is_id or signs.snake(name) in ("conversation", "thread", "session")


def _brought_by(answer: Response | None) -> dict[str, Supply]:
    found: dict[str, Supply] = {}
    for path, leaf in supplies.outer_leaves(answer) if answer else ():
        if not (answer and leaf and " " not in str(leaf) and all(isinstance(step, str) for step in path)):
            continue
        name = "_".join(map(str, path[-2:] if path[-1] == "id" else path[-1:]))
        if _names_one(name) and not signs.names_a_credential(name):
            found.setdefault(signs.snake(name), Supply(Origin.JSON, name, path, answer=answer))
    return found


def _settled(guess: Guess, brought: dict[str, Supply]) -> Guess:
    field = guess.field
    if not is_one(field):
        return guess
    supply = brought.get(signs.snake(field.name))
    if guess.role is Role.CONVERSATION_UUID:
        return replace(guess, renewal=supply)
    if guess.role not in _AS_CAPTURED or guess.renewal or isinstance(field.value, bool):
        return guess
    supply_or_namesake = supply or Supply(Origin.JSON, field.name, (field.name,))
    if not field.text:
        return replace(guess, role=Role.CARRIED, supply=supply_or_namesake, at_first=field)
    if not isinstance(field.value, str):  # only a server can count conversations
        return replace(guess, role=Role.CARRIED, supply=supply_or_namesake)
    return replace(guess, role=Role.CONVERSATION_UUID, renewal=supply)


def _lacks_an_id(chat: Traced) -> bool:
    body = chat.layout.body
    if chat.layout.body_kind not in (BodyKind.JSON, BodyKind.FORM) or not isinstance(body, Members):
        return False
    has_one = any(guess.role in _OF_A_CONVERSATION or is_one(guess.field) for guess in chat.guesses)
    return not (has_one or chat.layout.histories() or any(name in _FIXED_ENVELOPES for name, _ in body.items))


def _sending_back(chat: Traced, supply: Supply) -> Traced:
    """A first message has no id yet, so the capture cannot show its field. It is given the answer's name for it."""
    name, body = supply.name, chat.layout.body
    if not (name.isidentifier() and name.isascii() and isinstance(body, Members)) or name in dict(body.items):
        return chat
    field = Field(f"body.{name}", Place.BODY, name, f"Body {name}", "")
    layout = replace(chat.layout, body=Members((*body.items, (name, field))))
    note = (
        f"The answer brings {name}, so later messages send it back under that name. "
        "That is a guess, which a HAR of two messages would settle."
    )
    guess = Guess(field, Role.CARRIED, supply=supply)
    return replace(chat, layout=replace(layout, notes=(*layout.notes, note)), guesses=(*chat.guesses, guess))
