"""Picking the reply in a captured response: the fields to choose from, and the code that reads the chosen one."""

from dataclasses import dataclass, field, replace

from probes.core.capture.formats.captured import Response
from probes.core.capture.replies import body as bodies
from probes.core.capture.replies import ends, paths, ranking, reader_code, searching
from probes.core.capture.replies.body import Body
from probes.core.capture.replies.code import ReplyCode
from probes.core.capture.replies.places import Place
from probes.core.errors import Invalid
from probes.core.text import excerpt, parse_json, string_leaves, visible
from probes.core.wire.dialects import registry

MOST_FIELDS = 30


@dataclass(frozen=True)
class Field:
    path: str
    text: str = field(repr=False)  # any field of a response may be a secret


@dataclass(frozen=True)
class ReplyOptions:
    dialect_title: str  # blank unless a known dialect says where the text is, which is then the first field
    fields: tuple[Field, ...]  # the likeliest first
    sample: str = field(repr=False)


def options(response: Response, prompt: str) -> ReplyOptions:
    body = bodies.read(response)
    places = _ranked(body, prompt)
    _refuse_unless_reply(body, places, prompt)
    fields = tuple(Field(path, place.text) for path, place in list(_by_path(body, places).items())[:MOST_FIELDS])
    title = registry.title_of(body.reading.dialect) if places[0].only_pieces else ""
    return ReplyOptions(title, fields, body.sample)


def reply_code(response: Response, prompt: str, path: str = "") -> ReplyCode:
    """Without a path, the code reads a known dialect's text, or else the likeliest field."""
    body = bodies.read(response)
    places = _ranked(body, prompt)
    if path.strip() and places:
        return reader_code.write(body, _named(body, places, path))
    _refuse_unless_reply(body, places, prompt)
    return reader_code.write(body, places[0])


def _ranked(body: Body, prompt: str) -> list[Place]:
    places = searching.places(body, prompt)
    places.sort(key=lambda place: (ranking.can_be_reply(place, prompt), ranking.score(place)), reverse=True)
    if body.reading.text.strip():
        # The dialect has read the text, so its place is the one that gives the same, in the most pieces.
        joined = [(place, replace(place, only_pieces=True, between_items="")) for place in places]
        same = [pair for pair in joined if pair[1].text == body.reading.text]
        if same:
            found, known = max(same, key=lambda pair: len(pair[0].pieces))
            return [known, *(place for place in places if place is not found)]
    if places and len(places[0].pieces) > 1 and not (places[0].end_text or ends.end_of(body, places[0])):
        # Where nothing marks the end, only a last frame with the whole text shows that a stream was not cut.
        text = places[0].text
        places.sort(key=lambda place: not (place.text == text and len(place.pieces) == 1))
    return places


def _refuse_unless_reply(body: Body, places: list[Place], prompt: str) -> None:
    if places and places[0].only_pieces:
        return
    is_reply = bool(places) and ranking.can_be_reply(places[0], prompt)
    error_texts = [text for _, text in string_leaves(parse_json(body.reading.error))]
    if body.reading.error and (not is_reply or places[0].text in error_texts):
        raise Invalid("The response reports an error instead of a reply. Capture a request that the chatbot answered.")
    if body.reading.tool_calls and not is_reply:
        raise Invalid("The model called a tool and wrote no text. Capture the answer to a simpler message.")
    if not places:
        raise Invalid("The response holds no text. The reply may come in a later request, or over a WebSocket.")
    if not is_reply:
        raise Invalid(
            "The response holds no text that looks like a reply, only such things as the prompt, ids and a status "
            f"({_listed(body, places)}). The reply may come in a later request, or over a WebSocket."
        )


def _by_path(body: Body, places: list[Place]) -> dict[str, Place]:
    by_path: dict[str, Place] = {}
    for path, place in zip(paths.paths_of(places, is_stream=body.is_stream), places, strict=True):
        by_path.setdefault(path, place)
    return by_path


def _named(body: Body, places: list[Place], path: str) -> Place:
    if place := _by_path(body, places).get(path):
        return place
    names = paths.names_in(path) or ["data" if body.is_stream else "body"]
    spellings = []
    for place in places:
        plain = paths.plain_path(place, is_stream=body.is_stream)
        spellings += [(paths.names_in(spelling), place) for spelling in (plain, paths.with_kinds(place, plain))]
    exact = (place for spelling, place in spellings if spelling == names)
    in_any_case = (place for spelling, place in spellings if ".".join(spelling).lower() == ".".join(names).lower())
    if place := next(exact, None) or searching.place_at(body, names) or next(in_any_case, None):
        return place
    raise Invalid(f"The response has no text at “{visible(excerpt(path, 80))}”. It has: {_listed(body, places)}.")


def _listed(body: Body, places: list[Place]) -> str:
    return ", ".join(excerpt(path, 80) for path in list(_by_path(body, places))[:MOST_FIELDS])
