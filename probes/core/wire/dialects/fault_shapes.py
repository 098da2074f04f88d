"""How an API writes its errors and filters, for the fault drill. The defaults are the general shape."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from probes.core.wire.framing.frame import UNNAMED, Frame

BLOCKED = "The content was blocked by the content filter."


def json_frame(value: object, name: str = UNNAMED) -> Frame:
    return Frame(name, json.dumps(value))


def _error(status: int, message: str) -> str:
    return json.dumps({"error": {"message": message, "code": status}})


def _error_frames(message: str) -> tuple[Frame, ...]:
    return (json_frame({"type": "error", "error": {"message": message, "code": 500}}, "error"),)


_FILTER = {"error": {"message": BLOCKED, "code": "content_filter"}}


@dataclass(frozen=True)
class FaultShapes:
    error: Callable[[int, str], str] = _error  # a whole body, from a status and a message
    error_frames: Callable[[str], tuple[Frame, ...]] = _error_frames  # how a stream ends when it fails
    filter_frames: tuple[Frame, ...] = (json_frame({"type": "error"} | _FILTER, "error"),)
    blocked_reply: str = json.dumps(_FILTER)  # a whole body, under status 200
    blocked_prompt: tuple[int, str] = (400, json.dumps(_FILTER))
