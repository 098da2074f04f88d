"""A captured response, split into the frames that may hold its reply. One that is a fault is refused."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from xml.etree.ElementTree import Element

from probes.core.capture.formats.captured import Response
from probes.core.config import limits
from probes.core.errors import Invalid
from probes.core.scripts.guard import good_reply
from probes.core.scripts.guard.good_reply import BodyKind, GoodReply
from probes.core.text import parse_json, visible
from probes.core.wire.dialects import finish_reasons
from probes.core.wire.dialects.finish_reasons import Finish
from probes.core.wire.exchange import Exchange
from probes.core.wire.framing import lines
from probes.core.wire.framing.choice import Framer
from probes.core.wire.framing.frame import UNNAMED, Frame
from probes.core.wire.reply import Reading, ReplyReader

BYTE_ORDER_MARK = "\ufeff"
SAMPLE_CHARACTERS = 6_000
DEEPEST = 16
_AGAIN = "Capture a request that the chatbot answered."


class Framing(Enum):
    JSON = auto()
    TEXT = auto()
    XML = auto()  # each element with text is a frame, named by its path
    EVENTS = auto()
    LINES = auto()
    CODED_LINES = auto()


@dataclass(frozen=True)
class Body:
    text: str
    content_type: str
    framing: Framing
    frames: tuple[Frame, ...]
    reading: Reading
    good: GoodReply
    keeps_space: bool = False  # the server writes no space after `data:`, so one that stands there is text

    @property
    def is_stream(self) -> bool:
        return self.framing in (Framing.EVENTS, Framing.LINES, Framing.CODED_LINES)

    @property
    def sample(self) -> str:
        text = self.text.removeprefix(BYTE_ORDER_MARK)
        if self.framing is Framing.JSON:
            text = _pretty(self.frames[0].value)
        return visible(text[:SAMPLE_CHARACTERS]).rstrip() + ("\n…" if len(text) > SAMPLE_CHARACTERS else "")


def read(response: Response) -> Body:
    """A refusal quotes nothing of the response, which may hold a secret."""
    content_type, text = response.header("content-type").lower(), response.body.removeprefix(BYTE_ORDER_MARK)
    exchange = Exchange(status=response.status, headers=[("content-type", content_type)], body=text)
    _refuse_unless_answered(exchange)
    framer, reader = Framer(content_type), ReplyReader()
    frames = framer.feed(text) + framer.finish()
    for frame in frames:
        (reader.take if framer.streamed else reader.take_body)(frame)
    exchange.reading = reader.so_far()
    good = good_reply.learn(exchange, exchange.reading.text)
    _refuse_fault(exchange.reading, good, framer.unfinished)

    body = Body(response.body, content_type, Framing.TEXT, (Frame(UNNAMED, text),), exchange.reading, good)
    if good.body is BodyKind.STREAM:
        return _as_stream(replace(body, frames=tuple(frames)), is_events=framer.is_event_stream)
    if good.body is BodyKind.XML or text.lstrip().startswith("<?xml"):
        return replace(body, framing=Framing.XML, frames=tuple(_elements(_xml(text), ())))
    if framer.streamed:
        raise Invalid(f"The response is a stream with no data in it. {_AGAIN}")
    if good.body is BodyKind.JSON and parse_json(text) is not None:
        return replace(body, framing=Framing.JSON)
    if "json" in content_type and text.lstrip().startswith(("{", "[", '"')):
        raise Invalid(f"The response is not whole JSON. {_AGAIN}")
    return body


def _refuse_unless_answered(exchange: Exchange) -> None:
    status = exchange.status or 0
    if status in (401, 403):
        raise Invalid(f"The target refused the request with status {status}. Its key or cookie may have expired.")
    if status // 100 == 3:
        raise Invalid(f"The target answered with a redirect (status {status}), perhaps to a login page. {_AGAIN}")
    if not exchange.successful:
        raise Invalid(f"The target answered with status {status} instead of a reply. {_AGAIN}")
    if len(exchange.body) > limits.RESPONSE_BYTES:
        raise Invalid(f"The response is over the limit of {limits.RESPONSE_BYTES // limits.MB} MB.")
    if not exchange.body.strip():
        raise Invalid("The response is empty. The reply may come in a later request, or over a WebSocket.")
    if "\0" in exchange.body:
        raise Invalid("The response is binary, and only text can be read.")
    if exchange.is_web_page and exchange.body.lstrip().startswith("<"):
        raise Invalid("The response is a web page, such as a login page, and not a reply. Sign in and capture again.")


def _refuse_fault(reading: Reading, good: GoodReply, unfinished: str) -> None:
    finish = finish_reasons.meaning_of(reading.finish_reason)
    if reading.filtered or finish in (Finish.FILTERED, Finish.REPLACED):
        raise Invalid("A filter blocked this reply. Capture the answer to a harmless message.")
    if (reading.error and not reading.error_is_doubtful) or finish is Finish.FAILED:
        raise Invalid(f"The response reports an error instead of a reply. {_AGAIN}")
    lacks_end = reading.more_to_come or reading.stops_inside_text or (reading.dialect and not reading.finished)
    if (unfinished and reading.frames) or (good.body is BodyKind.STREAM and lacks_end and not good.patterns.end):
        raise Invalid("The response was cut before its end. Capture it again once the reply is complete.")


def _as_stream(body: Body, *, is_events: bool) -> Body:
    text = body.text.removeprefix(BYTE_ORDER_MARK)
    if not is_events:
        return replace(body, framing=Framing.CODED_LINES if lines.CODE.match(text.lstrip()) else Framing.LINES)
    if not re.search(r"(?m)^data:\S", text):
        return replace(body, framing=Framing.EVENTS)
    framer = Framer("text/event-stream")
    frames = framer.feed(re.sub("(?m)^data:", "data: ", text)) + framer.finish()
    return replace(body, framing=Framing.EVENTS, frames=tuple(frames), keeps_space=True)


def _xml(text: str) -> Element:
    from defusedxml import ElementTree  # slow to import, and seldom needed

    try:
        root: Element = ElementTree.fromstring(text.strip())
    except (ElementTree.ParseError, ValueError):
        raise Invalid(f"The response is not whole XML, or it declares entities. {_AGAIN}") from None
    return root


def _elements(element: Element, path: tuple[str, ...]) -> Iterator[Frame]:
    if (element.text or "").strip():
        yield Frame("/".join(path), "".join(element.itertext()))
    elif len(path) < DEEPEST:
        for child in element:
            yield from _elements(child, (*path, child.tag.rpartition("}")[2]))


def _pretty(value: object) -> str:
    """Only as much is written out as the sample shows."""
    text = ""
    for piece in json.JSONEncoder(indent=2, ensure_ascii=False).iterencode(value):
        text += piece
        if len(text) > SAMPLE_CHARACTERS:
            break
    return text
