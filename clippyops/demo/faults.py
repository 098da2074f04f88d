"""The faults that a prompt such as `/fault 429` provokes. Token faults are in `identity.CLIENTS`."""

import json
import time
from collections.abc import Callable, Iterator
from typing import Any

from clippyops.demo.http import Response, as_json, as_page, as_stream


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
