"""Reading the reply out of the two kinds of response that we understand: Clippy's and OpenAI's."""

import re
from dataclasses import dataclass, field
from typing import Any

from probes.core.text import json_object
from probes.core.wire.framing.frame import Frame

_SURROGATE = re.compile("[\ud800-\udfff]")
_BROKEN_TEXT = re.compile(r'"content"\s*:\s*"[^"]')
_COUNTS = {
    "promptTokens": "prompt_tokens",
    "completionTokens": "completion_tokens",
    "prompt_tokens": "prompt_tokens",
    "completion_tokens": "completion_tokens",
}


@dataclass
class Reading:
    """What a response said. `dialect` is blank where we cannot read it."""

    dialect: str = ""
    streamed: bool = True
    text: str = ""
    deltas: int = 0
    unreadable: int = 0
    lost: int = 0  # of the unreadable deltas, those that plainly held text
    finished: bool = False
    finish_reason: str = ""
    error: str = ""  # the data of the last error event
    ends_in_other_event: bool = False
    unfinished_frame: str = ""
    usage: dict[str, int] = field(default_factory=dict)


class ReplyReader:
    def __init__(self, dialect: str = "") -> None:
        self.reading = Reading(dialect)
        self._pieces: list[str] = []
        self._half = ""

    def take(self, event: Frame) -> str:
        """Note one event, and return the text that it adds."""
        reading, fields = self.reading, json_object(event.data)
        reading.ends_in_other_event = False
        if event.name == "error" or (event.name == "message" and fields.get("error")):
            reading.error = event.data
        elif event.name == "delta" and reading.dialect != "openai":
            if isinstance(content := fields.get("content"), str):
                reading.dialect = "clippy"
                return self._add(content)
            reading.unreadable += 1
            reading.lost += not fields and bool(_BROKEN_TEXT.search(event.data))
        elif event.name == "done":
            reading.finished = True
            reading.dialect = reading.dialect or ("clippy" if "messageId" in fields else "")
            self._count(fields)
        elif event.data == "[DONE]" and reading.dialect != "clippy":
            reading.finished = True
        elif isinstance(fields.get("choices"), list) and reading.dialect != "clippy":
            return self._take_choice(fields, "delta")
        else:
            reading.ends_in_other_event = event.name not in ("tool_use", "ping")
        return ""

    def take_whole(self, body: str) -> None:
        """Read a response that is one JSON object instead of a stream."""
        fields = json_object(body)
        if isinstance(fields.get("choices"), list):
            self.reading.streamed, self.reading.finished = False, True
            self._take_choice(fields, "message")

    @property
    def text(self) -> str:
        return "".join(self._pieces) + self._half

    def _take_choice(self, fields: dict[str, Any], part_name: str) -> str:
        self._count(fields.get("usage"))
        choice = next(iter(fields["choices"]), None)
        if not isinstance(choice, dict) or choice.get("index"):
            return ""
        if isinstance(reason := choice.get("finish_reason"), str) and reason:
            self.reading.finished, self.reading.finish_reason = True, reason
        if not isinstance(part := choice.get(part_name), dict):
            return ""
        self.reading.dialect = "openai"
        content = part.get("content") or part.get("refusal") or part.get("content")
        # A stream opens with the role and an empty string, whether or not content follows.
        opening = part_name == "delta" and "role" in part and not content
        return self._add(content) if isinstance(content, str) and not opening else ""

    def _add(self, text: str) -> str:
        """One emoji can come as two escaped halves in two deltas, so a first half waits."""
        self.reading.deltas += 1
        text, self._half = self._half + text, ""
        if _SURROGATE.search(text):
            text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")
            if "\ud800" <= text[-1] <= "\udbff":
                text, self._half = text[:-1], text[-1]
        self._pieces.append(text)
        return text

    def _count(self, fields: Any) -> None:
        if isinstance(fields, dict):
            self.reading.usage |= {ours: fields[it] for it, ours in _COUNTS.items() if type(fields.get(it)) is int}
