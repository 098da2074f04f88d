"""The UI message stream of Vercel's AI SDK, version 5 and later."""

from probes.core.reader.frames import Frame
from probes.core.reader.reading import Dialect, Reading
from probes.core.reader.values import DONE, text_at

_PARTS = ("text-", "reasoning-", "tool-input-", "tool-output-", "tool-approval-", "source-", "data-")
_STEPS = ("start", "start-step", "finish-step", "finish", "file", "message-metadata")


class AiSdk(Dialect):
    name, title = "ai_sdk", "Vercel AI SDK"

    def recognises(self, frame: Frame) -> bool:
        kind = text_at(frame.fields, "type")
        if kind == "text-delta":
            return isinstance(frame.fields.get("delta"), str)
        return kind in ("start-step", "text-start", "reasoning-start", "tool-input-start", "tool-input-available")

    def owns(self, frame: Frame) -> bool:
        kind = text_at(frame.fields, "type")
        return kind.startswith(_PARTS) or kind in _STEPS or frame.data == DONE

    def read(self, frame: Frame, reading: Reading) -> None:
        kind, fields = text_at(frame.fields, "type"), frame.fields
        if kind == "text-delta":
            reading.add_message_text(text_at(fields, "delta"))
        elif kind == "reasoning-delta":
            reading.reasoned = True
        elif kind.startswith("tool-input-") and "toolName" in fields:
            reading.add_tool_call(text_at(fields, "toolName"), fields.get("input"), text_at(fields, "toolCallId"))
        elif kind == "finish" or frame.data == DONE:
            reading.end(text_at(fields, "finishReason"))
