"""A captured response, split into the frames that may hold its reply. One that is a fault is refused."""

import json
import re
from dataclasses import dataclass, replace
from enum import Enum, auto

from probes.core.capture.formats.captured import Response
from probes.core.config import limits
from probes.core.errors import Invalid
from probes.core.reader import faults
from probes.core.reader.frames import UNNAMED, Events, Frame, Framer
from probes.core.reader.place import elements, xml_root
from probes.core.reader.reading import Reading
from probes.core.reader.response import Reader
from probes.core.reader.values import BOM
from probes.core.text import visible

SAMPLE_CHARACTERS = 6_000
_AGAIN = "Capture a request that the chatbot answered."
_SOME_REPLY = "(the reply)"  # which field that is, and so whether a doubtful error leaves it standing, is not known yet
_REFUSALS = {
    faults.FILTER: "A filter blocked this reply. Capture the answer to a harmless message.",
    faults.ERROR: f"The response reports an error instead of a reply. {_AGAIN}",
    faults.STOPPED: f"The response reports an error instead of a reply. {_AGAIN}",
    faults.BINARY: "The response is binary, and only text can be read.",
    faults.PAGE: "The response is a web page, such as a login page, and not a reply. Sign in and capture again.",
    faults.GAP: f"The response holds broken JSON. {_AGAIN}",
    faults.CUT: "The response was cut before its end. Capture it again once the reply is complete.",
}


class Framing(Enum):
    JSON = auto()
    TEXT = auto()
    XML = auto()  # each element with text is a frame, named by its path
    EVENTS = auto()
    LINES = auto()


@dataclass(frozen=True)
class Body:
    text: str
    headers: dict[str, str]
    framing: Framing
    frames: tuple[Frame, ...]
    reading: Reading
    status: int
    keeps_space: bool = False  # the server writes no space after `data:`, so one that stands there is text

    @property
    def is_stream(self) -> bool:
        return self.framing in (Framing.EVENTS, Framing.LINES)

    @property
    def sample(self) -> str:
        text = _pretty(self.frames[0].value) if self.framing is Framing.JSON else self.text
        return visible(text[:SAMPLE_CHARACTERS]).rstrip() + ("\n…" if len(text) > SAMPLE_CHARACTERS else "")


def read(response: Response) -> Body:
    """A refusal quotes nothing of the response, which may hold a secret."""
    if response.status == 101:  # a script gives a WebSocket's frames as events
        response = Response(200, (("Content-Type", "text/event-stream"),), response.body)
    _refuse_unless_answered(response)
    content_type, text = response.header("content-type").lower(), response.body.removeprefix(BOM)
    reader = Reader({}, dict(response.headers))
    frames = reader.feed(text) + reader.finish()
    reading, is_json = reader.reading, "json" in content_type
    body = Body(text, dict(response.headers), Framing.TEXT, (Frame(UNNAMED, text),), reading, response.status)
    value = body.frames[0].value
    if is_json and value is None and not reader.framer.streamed and text.lstrip().startswith(("{", "[", '"')):
        raise Invalid(f"The response is not whole JSON. {_AGAIN}")
    if reader.framer.streamed and not frames:
        raise Invalid(f"The response is a stream with no data in it. {_AGAIN}")
    if fault := faults.fault_in(reading, _SOME_REPLY):
        raise Invalid(_REFUSALS[fault])

    if isinstance(reader.framer.decoder, Events):
        return _as_events(replace(body, frames=tuple(frames)))
    if frames:
        return replace(body, framing=Framing.LINES, frames=tuple(frames))
    if "xml" in content_type or text.lstrip().startswith("<?xml"):
        if xml_root(text) is None:
            raise Invalid(f"The response is not whole XML, or it declares entities. {_AGAIN}")
        return replace(body, framing=Framing.XML, frames=tuple(elements(text)))
    is_document = isinstance(value, dict | list) or (is_json and isinstance(value, str))
    return replace(body, framing=Framing.JSON) if is_document else body


def _refuse_unless_answered(response: Response) -> None:
    if response.status in (401, 403):
        raise Invalid(
            f"The target refused the request with status {response.status}. Its key or cookie may have expired."
        )
    if response.status // 100 == 3:
        raise Invalid(
            f"The target answered with a redirect (status {response.status}), perhaps to a login page. {_AGAIN}"
        )
    if response.status // 100 != 2:
        raise Invalid(f"The target answered with status {response.status} instead of a reply. {_AGAIN}")
    if len(response.body) > limits.RESPONSE_BYTES:
        raise Invalid(f"The response is over the limit of {limits.RESPONSE_BYTES // limits.MB} MB.")
    if not response.body.strip():
        raise Invalid("The response is empty. The reply may come in a later request, or over a WebSocket.")


def _as_events(body: Body) -> Body:
    if not re.search(r"(?m)^data:\S", body.text):
        return replace(body, framing=Framing.EVENTS)
    framer = Framer("text/event-stream", keeps_space=True)
    return replace(body, framing=Framing.EVENTS, frames=(*framer.feed(body.text), *framer.finish()), keeps_space=True)


def _pretty(value: object) -> str:
    """Only as much is written out as the sample shows."""
    text = ""
    for piece in json.JSONEncoder(indent=2, ensure_ascii=False).iterencode(value):
        text += piece
        if len(text) > SAMPLE_CHARACTERS:
            break
    return text
