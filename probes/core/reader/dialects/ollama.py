"""Ollama's own API: /api/chat and /api/generate."""

from probes.core.reader.frames import Frame
from probes.core.reader.reading import Dialect, Reading
from probes.core.reader.values import at, objects_at, text_at


class Ollama(Dialect):
    name, title = "ollama", "Ollama"
    from_model = True

    def recognises(self, frame: Frame) -> bool:
        fields = frame.fields
        has_text = isinstance(at(fields, "message", "content"), str) or isinstance(fields.get("response"), str)
        return self.owns(frame) and has_text and "model" in fields

    def owns(self, frame: Frame) -> bool:
        return isinstance(frame.fields.get("done"), bool) and not frame.fields.get("error")

    def read(self, frame: Frame, reading: Reading) -> None:
        fields = frame.fields
        reading.reasoned |= bool(fields.get("thinking") or at(fields, "message", "thinking"))
        if text := text_at(fields, "message", "content") or text_at(fields, "response"):
            reading.add_text(text)
        for call in objects_at(fields, "message", "tool_calls"):
            reading.add_tool_call(text_at(call, "function", "name"), at(call, "function", "arguments"))
        if fields["done"]:
            reading.count(fields.get("prompt_eval_count"), fields.get("eval_count"))
            reading.end(text_at(fields, "done_reason"))
        else:
            reading.go_on()
