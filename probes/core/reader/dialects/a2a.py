"""The Agent2Agent protocol over JSON-RPC, in the words of its versions 0.3 and 1."""

from typing import Any

from probes.core.reader.agents import Messages
from probes.core.reader.frames import Frame
from probes.core.reader.reading import Dialect, Reading
from probes.core.reader.values import as_text, at, objects_at, text_at

_EVENT_KINDS = ("task", "message", "status-update", "artifact-update")  # 0.3 names the kind in a field
_EVENT_WRAPPERS = ("task", "message", "statusUpdate", "artifactUpdate")  # and 1 wraps the event in it
_ANSWERED_TASK = ("completed", "input-required")
_FAILED_TASK = ("failed", "rejected", "canceled", "cancelled", "auth-required")


class A2A(Dialect):
    name, title = "a2a", "A2A"

    def __init__(self) -> None:
        self._said = Messages()

    def recognises(self, frame: Frame) -> bool:
        event = _event_in(frame)
        return self.owns(frame) and bool(_state_of(event) or at(event, "artifact", "parts") or event.get("parts"))

    def owns(self, frame: Frame) -> bool:
        return "jsonrpc" in frame.fields

    def read(self, frame: Frame, reading: Reading) -> None:
        if error := frame.fields.get("error"):
            reading.fail({"error": error})
            return
        event = _event_in(frame)
        state, message = _state_of(event), at(event, "status", "message")
        if reading.finished and reading.frames == 2:  # a task that is taken up again first shows how it was left
            self._said.keep_only(reading, ())
            reading.calls.clear()
        self._read_artifacts(event, reading)
        for step in (*_since_the_prompt(objects_at(event, "history")), message):
            _read_marked_parts(step, reading)
        if state in _FAILED_TASK:
            reading.fail({"state": state, "message": _text_of_parts(message)})
            reading.end()
        elif state in _ANSWERED_TASK or "parts" in event:  # in any other state, a message only tells of progress
            _read_marked_parts(event, reading)
            if (text := _text_of_parts(message or event)).strip() not in reading.text:
                self._said.set(reading, "", text)
            reading.end()
        elif state or not reading.finished:
            reading.go_on()

    def _read_artifacts(self, event: dict[str, Any], reading: Reading) -> None:
        for artifact in filter(None, (*objects_at(event, "artifacts"), event.get("artifact"))):
            _read_marked_parts(artifact, reading)
            add = self._said.extend if event.get("append") else self._said.set
            add(reading, "artifact " + text_at(artifact, "artifactId"), _text_of_parts(artifact))


def _event_in(frame: Frame) -> dict[str, Any]:
    result = frame.fields.get("result")
    events = [result] if at(result, "kind") in _EVENT_KINDS else [at(result, name) for name in _EVENT_WRAPPERS]
    return next((event for event in events if isinstance(event, dict)), {})


def _state_of(event: dict[str, Any]) -> str:
    return text_at(event, "status", "state").lower().removeprefix("task_state_").replace("_", "-")


def _since_the_prompt(history: list[dict[str, Any]]) -> list[dict[str, Any]]:
    prompts = [number for number, message in enumerate(history) if message.get("role") in ("user", "ROLE_USER")]
    return history[max(prompts, default=-1) + 1 :]


def _mark_of(part: dict[str, Any], name: str) -> Any:
    """A2A has no words for reasoning or a tool call. Frameworks mark them in metadata, as adk_thought or adk_type."""
    marks = part.get("metadata")
    return next((it for key, it in marks.items() if key.split("_")[-1] == name), None) if type(marks) is dict else None


def _text_of_parts(holder: Any) -> str:
    parts = [
        part
        for part in objects_at(holder, "parts")
        if not (_mark_of(part, "thought") or _mark_of(part, "type") in ("function_call", "function_response"))
    ]
    return "".join(text_at(part, "text") or as_text(part.get("data")) for part in parts)


def _read_marked_parts(holder: Any, reading: Reading) -> None:
    for part in objects_at(holder, "parts"):
        reading.reasoned |= bool(_mark_of(part, "thought"))
        if _mark_of(part, "type") == "function_call":
            call = part.get("data")
            reading.add_tool_call(text_at(call, "name"), at(call, "args"), text_at(call, "id") or as_text(call))
