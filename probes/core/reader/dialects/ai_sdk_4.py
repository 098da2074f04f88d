"""The data stream of Vercel's AI SDK 4: lines of a one-character code and JSON."""

from probes.core.reader.frames import LINE_CODES, Frame
from probes.core.reader.reading import Dialect, Reading
from probes.core.reader.values import at, text_at

_TEXT, _ERROR, _TOOL_CALL, _TOOL_CALL_START, _FINISH, _REASONING = "0", "3", "9", "b", "d", "g"


class AiSdk4(Dialect):
    name, title = "ai_sdk_4", "Vercel AI SDK 4"

    def owns(self, frame: Frame) -> bool:
        return frame.name in LINE_CODES

    def read(self, frame: Frame, reading: Reading) -> None:
        code, fields = frame.name, frame.fields
        if code == _TEXT:
            reading.add_message_text(text_at(frame.value))
        elif code == _REASONING:
            reading.reasoned = True
        elif code == _ERROR:
            reading.fail({"error": frame.value})
        elif code in (_TOOL_CALL, _TOOL_CALL_START):
            reading.add_tool_call(text_at(fields, "toolName"), fields.get("args"), text_at(fields, "toolCallId"))
        elif code == _FINISH:
            reading.count(at(fields, "usage", "promptTokens"), at(fields, "usage", "completionTokens"))
            reading.end(text_at(fields, "finishReason"))
