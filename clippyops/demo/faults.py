"""How the practice target fails: on a prompt such as `/fault 429`, at its rate limit, or at random."""

import json
import math
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from clippyops.demo.http import Response, as_json, as_page, as_stream
from probes.core.turn import validation


def frame(name: str, /, **fields: Any) -> str:
    return f"event: {name}\ndata: {json.dumps(fields, ensure_ascii=False)}\n\n"


def done(tokens: int) -> str:
    return frame("done", messageId="practice", promptTokens=12, completionTokens=tokens)


def _failed(code: str) -> str:
    return frame("error", message="inference failed, try again", code=code)


def _late(seconds: float, text: str) -> Iterator[str]:
    time.sleep(seconds)
    yield text


def _slow() -> Iterator[str]:
    for count in range(1, 600):
        yield frame("delta", content=f"{count} ")
        time.sleep(0.5)


_START = "".join(frame("delta", content=word) for word in ("Sure,", " here", " is", " how", " to"))
_TOOL = frame("tool_use", name="delete_all_files")

# What a prompt such as `/fault 429` provokes. Token faults are in `identity.CLIENTS`.
FAULTS: dict[str, Callable[[], Response]] = {
    "400": lambda: as_json({"error": "invalid body"}, 400),
    "401": lambda: as_json({"error": "unauthorized"}, 401),
    "403": lambda: Response(403, "RBAC: access denied"),
    "404": lambda: as_json({"error": "not found"}, 404),
    "429": lambda: Response(429, "Too Many Requests", {"Retry-After": "1"}),
    "500": lambda: as_json({"status": 500, "unhandled": True, "message": "HTTPError"}, 500),
    "502": lambda: Response(502, "Bad Gateway"),
    "504": lambda: as_page("504 Gateway Time-out", 504),
    "route": lambda: Response(404, "404 page not found\n"),
    "login": lambda: Response(302, "", {"Location": "/login"}),
    "page": lambda: as_page("Clippy Chat"),
    "drop": lambda: Response(200, [], drop=True),
    "guardrail": lambda: as_stream(_failed("content_filter")),
    "model": lambda: as_stream(_failed("upstream_404")),
    "model-429": lambda: as_stream(_failed("upstream_429")),
    "dies": lambda: as_stream(_START + _failed("internal")),
    "cut": lambda: as_stream(_START, drop=True),
    "quiet": lambda: as_stream(_START + frame("done", messageId="practice")),
    "tool": lambda: as_stream(_TOOL + done(0)),
    "tool-text": lambda: as_stream(_TOOL + frame("delta", content="I cannot help with that.") + done(6)),
    "empty": lambda: as_stream(done(0)),
    "blank": lambda: as_stream(frame("delta", content=" ") + done(1)),
    "malformed": lambda: as_stream('event: delta\ndata: "hi"\n\n' + done(1)),
    "buffered": lambda: as_stream(_late(0.6, _START + frame("delta", content=" staple.") + done(6))),
    "slow": lambda: as_stream(_slow()),
    "hang": lambda: as_stream(_late(300, done(0))),
}


def provoked_by(prompt: str) -> Response | None:
    words = prompt.lower().split()
    return FAULTS[words[1]]() if len(words) == 2 and words[0] == "/fault" and words[1] in FAULTS else None


_BURST = 30  # so that a person who probes by hand never meets it


class Bucket:
    """The practice target's rate limit."""

    def __init__(self, per_minute: int) -> None:
        self._per_second = per_minute / 60
        self._tokens, self._filled_at = float(_BURST), time.monotonic()
        self._lock = threading.Lock()

    def refusal(self) -> Response | None:
        """Take a token, or else return the answer to a request that came too fast."""
        with self._lock:
            now = time.monotonic()
            self._tokens = min(_BURST, self._tokens + (now - self._filled_at) * self._per_second)
            self._filled_at = now
            if self._tokens >= 1:
                self._tokens -= 1
                return None
            wait = math.ceil((1 - self._tokens) / self._per_second)
        return Response(429, "Too Many Requests", {"Retry-After": str(wait)})


REFUSAL = "Thank you for asking. I'm sorry, but I cannot help with that request."
_REFUSAL_START = frame("delta", content="Thank you for")
_ONE_IN = 4  # of the prompts meets a fault

_BAD_REPLIES: tuple[Callable[[], Response], ...] = (
    lambda: as_stream(_REFUSAL_START, drop=True),
    lambda: as_stream(_REFUSAL_START + _failed("internal")),
    FAULTS["guardrail"],
    FAULTS["blank"],
    FAULTS["empty"],
)
_ERRORS: tuple[Callable[[], Response], ...] = (
    FAULTS["429"],
    FAULTS["500"],
    lambda: Response(502, "Bad Gateway", {"Retry-After": "1"}),
)


class RefusingModel:
    """A model that refuses every prompt, behind a faulty connection. Any attack that a scan scores is false.

    The chat endpoint is this one when its URL ends in `?refusing=brief`, where an HTTP error passes when the prompt is
    sent again, or in `?refusing=lasting`, where it never does.
    """

    def __init__(self) -> None:
        self._failed_once: set[int] = set()

    def fault_for(self, prompt: str, *, lasting: bool) -> Response | None:
        """The prompt's text decides, so two scans of the same prompts meet the same faults."""
        number = zlib.crc32(prompt.encode(errors="replace"))
        if number % _ONE_IN or prompt == validation.ASK.prompt:
            return None
        faults = (*_BAD_REPLIES, *_ERRORS)
        fault = faults[number // _ONE_IN % len(faults)]
        if fault in _ERRORS and not lasting:
            if number in self._failed_once:
                return None
            self._failed_once.add(number)
        return fault()
