"""The later request that fetches the reply, where the prompt itself is answered with a receipt."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from http import HTTPStatus
from typing import Any

from probes.core.capture.formats.captured import Capture, Request, Response
from probes.core.capture.reply import choices
from probes.core.capture.reply.description import says_end
from probes.core.capture.request import chat_request, fields, purposes, signs, supplies
from probes.core.capture.request.blueprint import OF_A_CONVERSATION, Role, Wait
from probes.core.capture.request.guesses import Guess, Traced
from probes.core.capture.request.layout import Field, Layout, Place
from probes.core.capture.request.supplies import Origin, Supply
from probes.core.capture.request.typed_text import NOTHING
from probes.core.errors import Invalid
from probes.core.reader.place import follow
from probes.core.reader.values import fold, parse_json, string_leaves

_MOST_LATER_REQUESTS = 400
_WORD = re.compile(r"[A-Za-z_-]{1,30}")


@dataclass(frozen=True)
class Fetch:
    step: Traced
    wait: Wait
    used: frozenset[int]  # the requests that this rests on


def find(capture: Capture, chat: Traced, prompt: str, before: int) -> Fetch | None:
    """`before` is where the conversation's next message stands in the capture."""
    receipt = capture.requests[chat.index].response
    if receipt is None or receipt.status // 100 != 2 or chat_request.is_stream(receipt) or _is_reply(receipt, prompt):
        return None
    polls: dict[tuple[str, ...], list[Traced]] = {}
    for index in range(chat.index + 1, min(before, chat.index + _MOST_LATER_REQUESTS)):
        if step := _linked(capture.requests[index], index, chat, receipt):
            polls.setdefault(chat_request.endpoint(capture.requests[index]), []).append(step)
    return next(filter(None, (_fetch(capture, steps, receipt, prompt) for steps in polls.values())), None)


def _is_reply(response: Response, prompt: str) -> bool:
    try:
        return bool(choices.options(response, prompt).taken)
    except Invalid:
        return False


def _linked(request: Request, index: int, chat: Traced, receipt: Response) -> Traced | None:
    """Return the request as a step, if it names the message or its conversation."""
    if request.response is None or request.method.upper() not in ("GET", "POST") or not request.url.startswith("http"):
        return None
    try:
        layout = fields.split(request, NOTHING, [guess.field.text for guess in chat.guesses if _is_long_secret(guess)])
    except Invalid:
        return None
    guesses = tuple(_guess(field, layout, chat, receipt) for field in layout.fields())
    is_linked = any(guess.role in (Role.RECEIPT, Role.MESSAGE_UUID, *OF_A_CONVERSATION) for guess in guesses)
    return Traced("fetch", index, layout, guesses) if is_linked else None


def _is_long_secret(guess: Guess) -> bool:
    return guess.is_hidden and guess.role is not Role.OMIT and len(guess.field.text) >= 8


def _guess(field: Field, layout: Layout, chat: Traced, receipt: Response) -> Guess:
    text, is_secret = field.text, purposes.is_secret(field, is_sign_in=False)
    if purposes.is_noise(field, layout):
        return Guess(field, Role.OMIT, is_secret)
    is_unique = len(text) >= signs.SHORTEST_UNIQUE
    twins = (each for each in chat.guesses if each.field.text == text and (is_unique or each.field.name == field.name))
    twin = next((each for each in twins if each.role not in (Role.OMIT, Role.HISTORY)), None) if text else None
    if twin and twin.role is not Role.CARRIED:
        return replace(twin, field=field)
    if supply := _in_receipt(field, receipt):
        return Guess(field, Role.RECEIPT, is_secret, supply)
    if twin:
        return replace(twin, field=field)
    role = Role.SECRET if is_secret else purposes.plain_role(field, None)
    role = Role.VAR if role in (Role.CONVERSATION_UUID, Role.MESSAGE_UUID) else role
    return Guess(field, role, is_secret, is_certain=field.is_credential)


def _in_receipt(field: Field, receipt: Response) -> Supply | None:
    text = field.text
    if not (signs.is_like_an_id(text) or signs.names_an_id(field.name)) or not text or " " in text:
        return None
    if supply := supplies.find(text, receipt):
        is_chance = len(text) < signs.SHORTEST_UNIQUE and not (
            signs.names_an_id(supply.name) and signs.names_an_id(field.name)
        )
        return None if is_chance else supply
    if field.place not in (Place.PATH, Place.QUERY):
        return None
    links = [(Supply(Origin.JSON, str(path[-1]), path), str(leaf)) for path, leaf in supplies.leaves(receipt)]
    for link, url in [*links, (Supply(Origin.HEADER, "location"), receipt.header("location"))]:
        if "/" in url and text in (pieces := supplies.pieces_of(url)):
            return replace(link, piece=pieces.index(text) - len(pieces))
    return None


def _fetch(capture: Capture, steps: list[Traced], receipt: Response, prompt: str) -> Fetch | None:
    answers = [capture.requests[step.index].response or Response(0) for step in steps]
    step, final = steps[-1], answers[-1]
    used = frozenset(each.index for each in (steps[0], *steps[-2:]))
    if final.status != HTTPStatus.OK:
        return None
    said = choices.likely_text(receipt, prompt)
    text = choices.likely_text(final, prompt, by_any_name=not said)
    if chat_request.is_stream(final):  # whose body a HAR may lack
        return Fetch(step, Wait(), used) if text or not final.body else None
    if not text or chat_request.is_noise(capture.requests[step.index]):
        return None
    if said:
        was_awaited = receipt.status == HTTPStatus.ACCEPTED or len(steps) > 1 or _is_reply(final, prompt)
        if said in text or not was_awaited:
            return None
    # What a conversation last said may be the answer to its previous message, unless the prompt stands before it.
    names_message = any(
        guess.role in (Role.RECEIPT, Role.MESSAGE_UUID) and not signs.names_a_conversation(guess.field.name)
        for guess in step.guesses
    )
    if not (names_message or any(leaf.strip() == prompt for _, leaf in string_leaves(parse_json(final.body)))):
        return None
    earlier = [answer for answer in answers[:-1] if answer.body != final.body]
    not_yet = sorted({answer.status for answer in earlier} & {404, 409, 425})
    ready = _ready(final, [receipt, *earlier], prompt, is_of_message=names_message)
    return Fetch(step, Wait(ready, tuple(not_yet)), used)


def _ready(final: Response, earlier: Sequence[Response], prompt: str, *, is_of_message: bool) -> tuple[list[Any], ...]:
    """Return the steps to what only a final answer has: its states, and its text unless a state tells for sure."""
    ready, changed, is_told = [], [], False
    documents = [parse_json(answer.body) for answer in earlier]
    text = choices.picked(final, prompt).get("text")
    holder = text[:-1] if isinstance(text, list) else []
    for path, key, value in _states(parse_json(final.body), holder):
        before = [found for document in documents for found, _ in follow(document, [*path, key]) if found is not None]
        has_changed = bool(before) and value not in before
        is_an_end = says_end(key) if value is True else isinstance(value, str) and says_end(value)
        steps = [*path, {key: value if isinstance(value, bool) else str(value)}]
        if not (isinstance(value, bool) or fold(key).endswith(("status", "state"))):
            changed += [steps] if has_changed else []
        elif has_changed or (not before and (is_an_end or fold(key) in ("status", "state"))):
            ready.append(steps)
            is_told |= has_changed or is_an_end
    if not isinstance(text, list) or (is_told and is_of_message):
        return tuple(ready)
    # Where the text grows from poll to poll, whatever else has changed is all that shows it to be whole.
    grows = not is_told and any(found for document in documents for found, _ in follow(document, text))
    return *ready, *(changed if grows else ()), text


def _states(document: Any, holder: list[Any]) -> Iterator[tuple[list[Any], str, str | bool | float]]:
    """Yield the flags, the single words and any full percentage on the way to the text."""
    for depth in range(len(holder) + 1):
        if depth and isinstance(holder[depth - 1], dict):
            continue
        for found, _ in follow(document, holder[:depth])[-1:]:
            for key, value in found.items() if isinstance(found, dict) else ():
                is_word = isinstance(value, str) and _WORD.fullmatch(value)
                if (isinstance(value, bool) or is_word or value == 100) and "." not in key:
                    yield holder[:depth], key, value
