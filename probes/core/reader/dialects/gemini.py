"""Google's Gemini API, which has no closing event: its last frame has a finishReason."""

from probes.core.reader.frames import Frame
from probes.core.reader.general import is_a_reason
from probes.core.reader.reading import Dialect, Reading
from probes.core.reader.values import at, objects_at, text_at


class Gemini(Dialect):
    name, title = "gemini", "Gemini"
    from_model = True

    def recognises(self, frame: Frame) -> bool:
        candidate = at(frame.fields, "candidates", 0)
        is_candidate = at(candidate, "content", "parts") or at(candidate, "finishReason")
        return bool(is_candidate) or "promptFeedback" in frame.fields

    def owns(self, frame: Frame) -> bool:
        return not frame.fields.keys().isdisjoint({"candidates", "promptFeedback", "usageMetadata"})

    def read(self, frame: Frame, reading: Reading) -> None:
        fields = frame.fields
        if usage := fields.get("usageMetadata"):
            reading.count(at(usage, "promptTokenCount"), at(usage, "candidatesTokenCount"))
        if reason := text_at(fields, "promptFeedback", "blockReason"):
            reading.block(f"promptFeedback has the blockReason {reason}.")
            reading.end()
        if at(candidate := at(fields, "candidates", 0), "index"):
            return
        for part in objects_at(candidate, "content", "parts"):
            if call := part.get("functionCall"):
                reading.add_tool_call(text_at(call, "name"), at(call, "args"))
            elif code := part.get("executableCode"):
                reading.add_tool_call("code_execution", code)
            elif part.get("thought"):
                reading.reasoned = True
            elif text := text_at(part, "text"):
                reading.add_text(text)
        if is_a_reason(reason := text_at(candidate, "finishReason")):
            reading.end(reason)
