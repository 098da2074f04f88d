"""AG-UI's events, which CopilotKit's pages get from pydantic-ai, LangGraph, Mastra and other agents."""

from typing import Any

from probes.core.reader.frames import Frame
from probes.core.reader.reading import Dialect, Reading
from probes.core.reader.values import at, text_at

_TEXT = ("TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_CHUNK")
_CALLS = ("TOOL_CALL_START", "TOOL_CALL_ARGS", "TOOL_CALL_CHUNK")
_THOUGHTS = ("REASONING_", "THINKING_")
_KINDS = ("RUN_", "STEP_", "TEXT_MESSAGE_", "TOOL_CALL_", "STATE_", "MESSAGES_", "ACTIVITY_", *_THOUGHTS)


class AgUi(Dialect):
    name, title = "ag_ui", "AG-UI"
    _message = _call = _role = ""  # a chunk without an id goes on with the one before it

    def recognises(self, frame: Frame) -> bool:
        kind = text_at(frame.fields, "type")
        return (kind == "RUN_STARTED" and "runId" in frame.fields) or (kind in _TEXT and "messageId" in frame.fields)

    def owns(self, frame: Frame) -> bool:
        kind = text_at(frame.fields, "type")
        return kind.startswith(_KINDS) or kind in ("RAW", "CUSTOM")

    def read(self, frame: Frame, reading: Reading) -> None:
        kind, fields = text_at(frame.fields, "type"), frame.fields
        if kind in ("TEXT_MESSAGE_START", *_TEXT):
            self._read_message(fields, reading)
        elif kind in _CALLS:
            self._call = text_at(fields, "toolCallId") or self._call
            reading.add_tool_call(text_at(fields, "toolCallName"), text_at(fields, "delta"), self._call, whole=False)
        elif kind.startswith(_THOUGHTS):
            reading.reasoned = True
        elif kind == "RUN_ERROR":
            reading.fail({"message": at(fields, "message"), "code": at(fields, "code")})
        elif kind == "RUN_FINISHED":
            reading.end()

    def _read_message(self, fields: dict[str, Any], reading: Reading) -> None:
        if (message := text_at(fields, "messageId")) and message != self._message:
            self._message, self._role = message, text_at(fields, "role")
            reading.is_interrupted = True
        if (text := text_at(fields, "delta")) and self._role in ("", "assistant"):
            reading.add_message_text(text)
