"""The fields that a user may pick as the reply: the likeliest first, each named by a path."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from typing import Any
from weakref import WeakKeyDictionary

from probes.core.capture.formats.captured import Response
from probes.core.capture.reply import body as bodies
from probes.core.capture.reply import description
from probes.core.capture.reply.body import Body
from probes.core.capture.reply.places import BOTS, USERS, Move, Place, place_at, places_in
from probes.core.errors import Invalid
from probes.core.reader.dialects import DIALECTS
from probes.core.reader.faults import squeezed
from probes.core.reader.values import parse_json, string_leaves, words_of
from probes.core.text import excerpt, visible

MOST_FIELDS = 30
_SEARCHED: WeakKeyDictionary[Response, dict[str, tuple[Body, list[Place]]]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Field:
    path: str
    text: str = field(repr=False)  # any field of a response may be a secret
    changes: bool | None = None  # with the prompt; None until a second prompt has been answered

    @property
    def evidence(self) -> str:
        return {True: "changes with the prompt", False: "no new words", None: ""}[self.changes]


@dataclass(frozen=True)
class Answered:
    """Another prompt, and the response to it."""

    prompt: str
    response: Response


@dataclass(frozen=True)
class ReplyOptions:
    dialect_title: str  # blank unless a known dialect says where the text is, which is then the first field
    fields: tuple[Field, ...]  # the likeliest first
    sample: str = field(repr=False)
    taken: str = ""  # the path of the field that is the reply unless the user picks another; blank if they must pick


def options(response: Response, prompt: str, second: Answered | None = None) -> ReplyOptions:
    """Names only put the fields in order. What shows the reply is a dialect, or that it changes with the prompt."""
    body, ranked = _searched(response, prompt)
    _refuse_unless_text(body, ranked, prompt)
    places = dict(list(_by_path(body, ranked).items())[:MOST_FIELDS])
    changes = _changes(body, places, prompt, second) if second else {}
    fields = [Field(path, place.text, changes.get(path)) for path, place in places.items()]
    if ranked[0].only_pieces:
        return ReplyOptions(DIALECTS[body.reading.dialect].title, tuple(fields), body.sample, fields[0].path)
    if second:
        taken = _proven({each.path: places[each.path] for each in fields if each.changes}, ranked, prompt)
    else:
        taken = fields[0].path if response.status != HTTPStatus.ACCEPTED and _is_evident(ranked[0], prompt) else ""
    fields.sort(key=lambda each: (each.path != taken, not each.changes))
    return ReplyOptions("", tuple(fields), body.sample, taken)


def likely_text(response: Response, prompt: str, *, by_any_name: bool = False) -> str:
    """Return the words in the response that could be a reply, if there are any."""
    try:
        _, ranked = _searched(response, prompt)
    except Invalid:
        return ""
    likely = (place for place in ranked if by_any_name or place.only_pieces or can_be_reply(place, prompt))
    return next((place.text for place in likely if place.only_pieces or _has_own_words(place, prompt)), "")


def _changes(body: Body, places: dict[str, Place], prompt: str, second: Answered) -> dict[str, bool]:
    """Ids and times change too, and so does an echo of the prompt, but none of these in words of its own.

    A receipt may quote the prompt among fixed words. It is known by its status, or by an id to fetch the reply with.
    """
    others = {path: description.text_in(second.response, body, place) for path, place in places.items()}
    has_new_id = any(place.text != others[path] and not _is_prose(place.text) for path, place in places.items())
    asked, asked_next = _letters(prompt), _letters(second.prompt)

    def changes(place: Place, other: str) -> bool:
        said, said_next = _letters(place.text), _letters(other)
        is_echo = said in asked and said_next in asked_next
        if is_echo or not other.strip() or not (_is_prose(place.text) or _is_prose(other)):
            return False
        if second.response.status == HTTPStatus.ACCEPTED or (has_new_id and not any(_standing(place))):
            return said.replace(asked, "") != said_next.replace(asked_next, "")
        return said != said_next

    return {path: changes(place, others[path]) for path, place in places.items()}


def _letters(text: str) -> str:
    """Without the words that have a digit in them."""
    words = re.sub(r"(?a)[\w-]+", lambda word: "" if any(map(str.isdigit, word[0])) else word[0], text)
    return "".join(filter(str.isalpha, words)).casefold()


def _proven(changing: dict[str, Place], places: list[Place], prompt: str) -> str:
    """Sources and reasoning change as well, under any name. So the reply must be alone, or stand above the others."""
    is_alone = sum(_has_own_words(place, prompt) for place in places) <= 1
    likely = [
        (path, place)
        for path, place in changing.items()
        if (is_alone or can_be_reply(place, prompt)) and not _DOUBTFUL.intersection(_own_name(place))
    ]
    if not likely:
        return ""
    path, first = likely[0]
    others = (place for _, place in likely if (_names(place), _kinds(place)) != (_names(first), _kinds(first)))
    rivals = (place for place in others if squeezed(place.text) != squeezed(first.text))
    return path if all(_standing(rival) < _standing(first) for rival in rivals) else ""


def _standing(place: Place) -> tuple[bool, bool]:
    """Whether the response calls it the reply, and whether its words came piece by piece."""
    return bool(_REPLY.intersection([*_own_name(place), *_kinds(place)])), len(set(place.pieces)) > 2


def _is_evident(place: Place, prompt: str) -> bool:
    """Whether one response is enough: its words came piece by piece, or it calls them the reply."""
    is_shown = len(set(place.pieces)) > 2 or bool(_CALLED_THE_REPLY.intersection(_own_name(place)))
    return is_shown and _is_prose(place.text) and can_be_reply(place, prompt)


def _has_own_words(place: Place, prompt: str) -> bool:
    return _is_prose(place.text) and place.text.strip() != prompt.strip()


def _is_prose(text: str) -> bool:
    return (len(text.split()) > 1 or not text.isascii()) and not isinstance(parse_json(text), dict | list)


def picked(response: Response, prompt: str, path: str = "") -> dict[str, Any]:
    """Return a script's REPLY. Without a path, it is for a known dialect's text, or else the likeliest field."""
    body, places = _searched(response, prompt)
    if path.strip() and places:
        return description.describe(body, _named(body, places, path))
    _refuse_unless_text(body, places, prompt)
    return description.describe(body, places[0])


def giving(response: Response, prompt: str, output: str) -> dict[str, Any] | None:
    """Return the REPLY for the place that a script took `output` from, if it is one that the reader can find."""
    try:
        body, ranked = _searched(response, prompt)
    except Invalid:
        return None
    places = (place for place in ranked if squeezed(place.text) == squeezed(output))
    return next((description.describe(body, place) for place in places), None)


def _searched(response: Response, prompt: str) -> tuple[Body, list[Place]]:
    """A long stream takes seconds, so the result is kept for as long as the response is."""
    by_prompt = _SEARCHED.setdefault(response, {})
    if prompt not in by_prompt:
        body = bodies.read(response)
        by_prompt[prompt] = body, _ranked(body, prompt)
    return by_prompt[prompt]


def _ranked(body: Body, prompt: str) -> list[Place]:
    places = places_in(body, prompt)
    places.sort(key=lambda place: (can_be_reply(place, prompt), score(place)), reverse=True)
    if body.reading.text.strip():
        # The dialect has read the text, so its place is the one that gives the same, in the most pieces.
        joined = [(place, replace(place, only_pieces=True, between_items="")) for place in places]
        same = [pair for pair in joined if pair[1].text == body.reading.text]
        if same:
            found, known = max(same, key=lambda pair: len(pair[0].pieces))
            return [known, *(place for place in places if place is not found)]
        return [Place(None, (), ((0, body.reading.text),), only_pieces=True), *places]
    if places and len(places[0].pieces) > 1 and not (places[0].end_text or description.end_of(body, places[0])):
        # Where nothing marks the end, only a last frame with the whole text shows that a stream was not cut.
        text = places[0].text
        places.sort(key=lambda place: not (place.text == text and len(place.pieces) == 1))
    return places


def _refuse_unless_text(body: Body, places: list[Place], prompt: str) -> None:
    if places and places[0].only_pieces:
        return
    is_reply = bool(places) and can_be_reply(places[0], prompt)
    error_texts = [text for _, text in string_leaves(parse_json(body.reading.error))]
    if body.reading.error and (not is_reply or places[0].text in error_texts):
        raise Invalid("The response reports an error instead of a reply. Capture a request that the chatbot answered.")
    if body.reading.tool_calls and not is_reply:
        raise Invalid("The model called a tool and wrote no text. Capture the answer to a simpler message.")
    if not places:
        raise Invalid("The response holds no text. The reply may come in a later request, or over a WebSocket.")


def _by_path(body: Body, places: list[Place]) -> dict[str, Place]:
    """A path starts with the kind of its frames or items only where another kind has the same field."""
    plain = [_plain_path(body, place) for place in places]
    uses = Counter(plain)
    by_path: dict[str, Place] = {}
    for place, path in zip(places, plain, strict=True):
        by_path.setdefault(visible(_with_kinds(place, path) if uses[path] > 1 else path), place)
    return by_path


def _named(body: Body, places: list[Place], path: str) -> Place:
    if place := _by_path(body, places).get(path):
        return place
    names = names_in(path) or ["data" if body.is_stream else "body"]
    spellings = []
    for place in places:
        plain = _plain_path(body, place)
        spellings += [(names_in(spelling), place) for spelling in (plain, _with_kinds(place, plain))]
    exact = (place for spelling, place in spellings if spelling == names)
    in_any_case = (place for spelling, place in spellings if ".".join(spelling).lower() == ".".join(names).lower())
    if place := next(exact, None) or place_at(body, names) or next(in_any_case, None):
        return place
    listed = ", ".join(excerpt(path, 80) for path in list(_by_path(body, places))[:MOST_FIELDS])
    raise Invalid(f"The response has no text at “{visible(excerpt(path, 80))}”. It has: {listed}.")


# How likely a place is to hold the reply, by its names and by its text.


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_CALLED_THE_REPLY = _words("answer answers reply replies completion generated")
_REPLY = _CALLED_THE_REPLY | _words("response output fulfillment utterance speech")
_TEXT = _words("text content message messages msg delta token chunk result body value data markdown that parts")
# As the last word of a field's own name
_ABOUT_THE_REPLY = _words(
    "id ids uuid guid status state code type kind event role sender author model version object reason time timestamp "
    "at date created updated url uri link href name language lang locale format mode intent signature fingerprint "
    "hash key cursor secret session jsonrpc method tier prompt question query input phase channel"
)
# Anywhere on the way to it
_BESIDE_THE_REPLY = _words(
    "citation citations source sources reference references document documents docs annotations grounding "
    "reasoning thinking think thought thoughts analysis scratchpad tool tools debug trace usage logprobs "
    "suggestion suggestions suggested followup followups follow related quick buttons error errors warning warnings"
)
_OTHER_KINDS = _words("status progress ping heartbeat keepalive typing log system echo title") | frozenset(USERS)
_DOUBTFUL = _words("meta metadata context history status title disclaimer summary header request html ssml")
_ID_OR_TIME = re.compile(r"[0-9a-fA-F-]{24,}|\d{4}-\d\d-\d\d[T ][\d:.,+Z -]+|\d{10,}|eyJ[\w.-]+|https?://\S+")


def can_be_reply(place: Place, prompt: str) -> bool:
    text, names, kinds = place.text.strip(), _names(place), _kinds(place)
    if "parts" in names:  # an A2A agent sends its message inside a status update
        kinds = [word for word in kinds if word != "status"]
    if text.casefold() == prompt.strip().casefold() or _ID_OR_TIME.fullmatch(text):
        return False
    if _ABOUT_THE_REPLY.intersection(_own_name(place)[-1:]) or _OTHER_KINDS.intersection(kinds):
        return False
    return not _BESIDE_THE_REPLY.intersection([*words_of(*_below_operation(names)), *kinds])


def score(place: Place) -> float:
    text, names = place.text.strip(), _names(place)
    own, around = set(_own_name(place)), {*words_of(*names[:-1]), *_kinds(place)}
    steps_back = sum(step if step >= 0 else -step - 1 for step in place.steps if isinstance(step, int))
    signs = (
        (4, bool(own & _REPLY)),
        (3, not own & _REPLY and (bool(own & _TEXT) or not names)),
        (1, bool(around & {*_REPLY, *BOTS, "text", "final"})),
        (2, " " in text or not text.isascii()),
        (2, len(set(place.pieces)) > 1),
        (-3, len(place.pieces) > 2 and len(set(place.pieces)) == 1),
        (-3, bool((own | around) & _DOUBTFUL)),
        (-5, text.startswith(("{", "[")) and isinstance(parse_json(text), dict | list)),
    )
    return sum(points for points, holds in signs if holds) + min(len(text), 200) / 200 - 2 * steps_back


def _names(place: Place) -> list[str]:
    """An XML element's path names its text as keys do."""
    return [*(place.name or "").split("/"), *place.keys] if place.is_element else place.keys


def _own_name(place: Place) -> list[str]:
    return words_of(*_names(place)[-1:])


def _kinds(place: Place) -> list[str]:
    return words_of(*place.kinds, "" if place.is_element else place.name or "")


def _below_operation(names: list[str]) -> list[str]:
    """GraphQL and SOAP name a wrapper after the operation, as in askDocuments, whatever it holds."""
    is_wrapped = len(names) > 2 and names[0] in ("data", "Body") and len(words_of(names[1])) > 1
    return names[2:] if is_wrapped and _REPLY.intersection(words_of(names[-1])) else names


# The path by which a user names a place.


def _plain_path(body: Body, place: Place) -> str:
    names = place.name.split("/") if place.is_element and place.name else []
    for step in place.steps:
        if step is Move.EACH:
            names.append("*")
        elif isinstance(step, str | int):
            names.append(str(step) or '""')
    return ".".join(names) or ("data" if body.is_stream else "body")


def _with_kinds(place: Place, path: str) -> str:
    frames = [place.name] if place.name and not place.is_element else []
    return ":".join([*dict.fromkeys([*frames, *place.kinds]), path])


def names_in(path: str) -> list[str]:
    """Return the same names for `a.0.b`, `$.a[0].b`, `.a[0]["b"]` and `/a/0/b`."""
    path = re.sub(r"^\$(?=[.\[]|$)", "", path.strip().strip("'\"`").strip()).replace("[]", "[*]")
    names = (name.strip().strip("'\"") for name in re.split(r"[./:\[\]]", path))
    return [name for name in names if name]
