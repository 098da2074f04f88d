"""Google's Agent Development Kit. A message comes in partial events, and then once more as a whole."""

from typing import Any

from probes.core.reader.agents import Messages
from probes.core.reader.frames import Frame
from probes.core.reader.reading import AT_LIMIT, FILTERED, Dialect, Reading
from probes.core.reader.values import at, objects_at, text_at


class Adk(Dialect):
    name, title = "adk", "Google ADK"

    def __init__(self) -> None:
        self._said = Messages()
        self._whole_messages: dict[str, int] = {}  # by author. Not every version gives a message's events one id.

    def owns(self, frame: Frame) -> bool:
        return frame.fields.keys() >= {"invocationId", "author"}

    def read(self, frame: Frame, reading: Reading) -> None:
        event, author = frame.fields, text_at(frame.fields, "author")
        parts = objects_at(event, "content", "parts") if author != "user" else []
        text = "".join(text_at(part, "text") for part in parts if not part.get("thought"))
        key = f"{author} {self._whole_messages.get(author, 0)}"
        reading.reasoned |= any(part.get("thought") for part in parts)
        if event.get("partial"):
            self._said.extend(reading, key, text)
            reading.go_on()
        elif parts or event.get("finishReason") or "output" in event:  # any other event only changes the state
            self._said.set(reading, key, text)
            self._whole_messages[author] = self._whole_messages.get(author, 0) + bool(text)
            for call in filter(None, (part.get("functionCall") for part in parts)):
                reading.add_tool_call(text_at(call, "name"), at(call, "args"), text_at(call, "id"))
            if _awaits_the_model(event, parts):
                reading.go_on()
            else:
                reading.end(text_at(event, "finishReason"))
        usage = event.get("usageMetadata")
        reading.count(at(usage, "promptTokenCount"), at(usage, "candidatesTokenCount"))
        if code := text_at(event, "errorCode"):  # which is also where a model's reason for stopping stands
            if Reading(finish_reason=code).finish not in (AT_LIMIT, FILTERED):
                reading.fail({"errorCode": code, "errorMessage": event.get("errorMessage")})
            reading.end(code)


def _awaits_the_model(event: dict[str, Any], parts: list[dict[str, Any]]) -> bool:
    """A turn goes on after a tool, unless the tool waits for a person, or its result is the last word."""
    stops = ("skipSummarization", "escalate", "requestedToolConfirmations", "requestedAuthConfigs")
    is_last = event.get("longRunningToolIds") or any(at(event, "actions", name) for name in stops)
    return not is_last and any("functionCall" in part or "functionResponse" in part for part in parts)
