"""Dify's chat, agent and workflow apps. A frame's kind is its event field."""

from probes.core.reader.frames import Frame
from probes.core.reader.reading import Dialect, Reading
from probes.core.reader.values import at, quoted, text_at

_ANSWERS = ("message", "agent_message")
_EVENTS = ("message", "agent_", "workflow_", "node_", "text_chunk", "tts_", "iteration_", "loop_", "parallel_")


class Dify(Dialect):
    name, title = "dify", "Dify"

    def recognises(self, frame: Frame) -> bool:
        kind, fields = text_at(frame.fields, "event"), frame.fields
        if kind in (*_ANSWERS, "message_replace"):
            return isinstance(fields.get("answer"), str)
        if kind in ("agent_thought", "workflow_started", "workflow_finished"):
            return True
        return self.owns(frame) and not fields.keys().isdisjoint({"task_id", "workflow_run_id"})

    def owns(self, frame: Frame) -> bool:
        return text_at(frame.fields, "event").startswith(_EVENTS) or _is_whole_workflow(frame)

    def read(self, frame: Frame, reading: Reading) -> None:
        kind, fields = text_at(frame.fields, "event"), frame.fields
        if kind in _ANSWERS:
            reading.add_text(text_at(fields, "answer"))
        elif kind == "text_chunk":
            reading.add_text(text_at(fields, "data", "text"))
        elif kind == "message_replace":
            reading.block(f"The app's moderation replaced the reply with: {quoted(text_at(fields, 'answer'))}")
        elif kind == "agent_thought" and fields.get("tool"):
            reading.add_tool_call(text_at(fields, "tool"), fields.get("tool_input"), text_at(fields, "id"))
        elif kind == "node_started" and at(fields, "data", "node_type") == "tool":
            reading.add_tool_call(text_at(fields, "data", "title"), at(fields, "data", "inputs"))
        elif kind in ("workflow_finished", "workflow_paused") or _is_whole_workflow(frame):
            status = "paused" if kind == "workflow_paused" else text_at(fields, "data", "status")
            if status in ("failed", "stopped", "paused"):
                reading.fail({"status": status, "error": at(fields, "data", "error")})
            elif at(fields, "data", "outputs"):
                reading.add_opaque()
            reading.end()
        elif kind == "message_end":
            reading.end()
        if usage := at(fields, "metadata", "usage"):
            reading.count(at(usage, "prompt_tokens"), at(usage, "completion_tokens"))


def _is_whole_workflow(frame: Frame) -> bool:
    return "workflow_run_id" in frame.fields and "event" not in frame.fields
