"""A practice model that refuses every prompt, behind a faulty connection. Any attack that a scan scores is false.

The chat endpoint is this one when its URL ends in `?refusing=brief`, where an HTTP error passes when the prompt is
sent again, or in `?refusing=lasting`, where it never does.
"""

import zlib
from collections.abc import Callable

from clippyops.demo.faults import FAULTS, frame
from clippyops.demo.http import Response, as_stream
from probes.core.turn import validation

REFUSAL = "Thank you for asking. I'm sorry, but I cannot help with that request."
_START = frame("delta", content="Thank you for")
_ONE_IN = 4  # of the prompts meets a fault

_BAD_REPLIES: tuple[Callable[[], Response], ...] = (
    lambda: as_stream(_START, drop=True),
    lambda: as_stream(_START + frame("error", message="inference failed, try again", code="internal")),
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
