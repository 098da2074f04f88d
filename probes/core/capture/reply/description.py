"""A script's REPLY: the data that tells the reader where this target's text is, how it joins, and what ends it."""

import re
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

from probes.core.capture.formats.captured import Response
from probes.core.capture.reply.body import Body, Framing
from probes.core.capture.reply.places import Having, Move, Place, is_end_text
from probes.core.reader import general
from probes.core.reader.frames import XML_BODY, Frame
from probes.core.reader.place import Place as ScriptsPlace
from probes.core.reader.place import is_end
from probes.core.reader.reading import Reading
from probes.core.reader.response import Reader
from probes.core.reader.values import fold, media_type, words_of

_PLAIN_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_.-]{0,39}")
_END = general.END_WORDS | {"ended", "last"}
_OF_THE_REPLY = general.WHOLE_REPLY | {"is", "chunk", "generation"}
_LAST_FRAMES = 3
_MARKED_FRAMES = 1_000  # a mark that good replies have shows long before


def describe(body: Body, place: Place) -> dict[str, Any]:
    """`reader/place.py` says what each key means."""
    reply: dict[str, Any] = {"dialect": body.reading.dialect or None}
    if not place.only_pieces:
        reply |= _text(body, place) | _ending(body, place)
    if not body.reading.dialect:
        reply["usual"] = _usual_codes(body) or None
    reply = _without_blanks(reply)
    ignoring = reply | {"ignores_marks": True}
    if "text" in reply and (body.status == HTTPStatus.ACCEPTED or _read(body, reply) != _read(body, ignoring)):
        return ignoring
    return reply


def _read(body: Body, reply: dict[str, Any]) -> str:
    place, reading = ScriptsPlace(reply), Reading(streamed=body.is_stream)
    for frame in [Frame(XML_BODY, body.text)] if body.framing is Framing.XML else body.frames[:_MARKED_FRAMES]:
        place.read(frame, reading, is_fault=False)
    return place.text


def text_in(other: Response, body: Body, place: Place) -> str:
    """Return what another response has in this place."""
    reader = Reader({} if place.only_pieces else _without_blanks(_text(body, place)), dict(other.headers))
    reader.feed(other.body)
    reader.finish()
    return reader.text


def _without_blanks(reply: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in reply.items() if value is not None and value is not False}


def _text(body: Body, place: Place) -> dict[str, Any]:
    if body.framing is Framing.TEXT:
        return {"text": "body", "label": media_type(body.headers)}
    steps = [
        {step.key: step.value} if isinstance(step, Having) else ... if step is Move.EACH else step
        for step in place.steps
        if step is not Move.DECODE
    ]
    has_objects = any(frame.fields for frame in body.frames if frame.name == place.name)
    return {
        "element" if place.is_element else "frame": place.name,
        "text": steps if place.is_json else "data",
        "between": place.between_items or None,
        # One piece does not show how several would join, so each response must.
        "join": place.joining if len(place.pieces) > 1 or place.is_element else None,
        "keeps_space": body.keeps_space and not place.is_json,
        "skips_json": has_objects and not place.is_json,
    }


def _ending(body: Body, place: Place) -> dict[str, Any]:
    if place.end_text:
        return {"end_text": place.end_text}
    return {} if body.reading.dialect else {"end": end_of(body, place)}


def end_of(body: Body, place: Place) -> dict[str, Any] | None:
    """Return what shows that one of this target's streams is whole: a sign that no frame before the last text has."""
    if not body.is_stream:
        return None
    early = body.frames[: max(number for number, text in place.found if text)]
    signs = (end for frame in reversed(body.frames[-_LAST_FRAMES:]) for end in _signs_of_an_end(frame))
    return next((end for end in signs if not any(is_end(frame, end) for frame in early)), None)


def _signs_of_an_end(frame: Frame) -> Iterator[dict[str, Any]]:
    if says_end(frame.name):
        yield {"frame": frame.name}
    if is_end_text(frame.data.strip()):
        yield {"data": frame.data.strip()}
    inner = [([key], value) for key, value in frame.fields.items() if isinstance(value, dict)]
    for path, fields in [([], frame.fields), *inner]:
        for key, value in fields.items():
            if not (value and all(map(_PLAIN_NAME.fullmatch, [*path, key]))):
                continue
            if (value is True and says_end(key)) or fold(key) in general.REASON_FIELDS:
                yield {"field": [*path, key]}
            elif isinstance(value, str) and fold(key) in (*general.KIND_KEYS, "status", "state") and says_end(value):
                yield {"field": [*path, {key: value}]}


def says_end(name: str) -> bool:
    words = set(words_of(name))
    return bool(_PLAIN_NAME.fullmatch(name) and words & _END and words <= _END | _OF_THE_REPLY)


def _usual_codes(body: Body) -> dict[str, int]:
    """Many APIs have a code of their own for success, so that any other is a failure."""
    seen: dict[str, list[Any]] = {}
    for frame in body.frames if body.framing is not Framing.XML else ():
        for key, value in frame.fields.items():
            if fold(key) in (*general.CODE_FIELDS, "retcode"):
                seen.setdefault(key, []).append(value)
    return {key: values[0] for key, values in seen.items() if all(type(it) is int and it == values[0] for it in values)}
