"""LangGraph's server. Its stream has no end event: a run is over at a checkpoint with no next step, or an interrupt."""

from typing import Any

from probes.core.reader.agents import Messages
from probes.core.reader.frames import Frame
from probes.core.reader.reading import Dialect, Reading
from probes.core.reader.values import LF, as_text, at, json_object, objects_at, text_at

_STREAM_MODES = ("messages", "values", "updates", "checkpoints", "tasks", "debug", "events", "custom")


class LangGraph(Dialect):
    name, title = "langgraph", "LangGraph"

    def __init__(self) -> None:
        self._said = Messages()
        self._earlier: set[str] | None = None  # the ids of the messages that the thread had when the run began
        self._state: list[dict[str, Any]] = []  # the messages that it has now
        self._in_thread: set[str] = set()  # the ids of those that it has had at any time
        self._nodes: dict[str, str] = {}  # the node that each streamed message came from
        self._by_model: set[str] = set()  # the ids of those that came in pieces
        self._call_ids: dict[str, str] = {}
        self._has_checkpoints = False

    def recognises(self, frame: Frame) -> bool:
        if frame.name == "metadata":
            return frame.fields.keys() >= {"run_id", "attempt"}
        if frame.name == "checkpoints":
            return frame.fields.keys() >= {"values", "next"}
        if frame.name == "messages":
            return bool(at(frame.value, 1, "langgraph_node"))
        return not frame.fields.keys().isdisjoint({"__error__", "__interrupt__"})

    def owns(self, frame: Frame) -> bool:
        return frame.name == "metadata" or _mode_of(frame) in _STREAM_MODES or self.recognises(frame)

    def read(self, frame: Frame, reading: Reading) -> None:
        mode, fields = _mode_of(frame), frame.fields
        if frame.name == "metadata" or ("|" in frame.name and mode != "messages"):  # the latter is a subgraph's state
            return
        if error := fields.get("__error__"):
            reading.fail(error)
        elif "__interrupt__" in fields:
            self._read_interrupts(frame, reading)
        elif mode == "checkpoints":
            self._has_checkpoints = True
            self._read_state(fields.get("values"), reading, is_last=fields.get("next") == [])
        elif mode == "values" and not self._has_checkpoints:
            self._read_state(fields, reading, is_last=self._earlier is not None)
        else:
            self._read_step(frame, reading)

    def _read_step(self, frame: Frame, reading: Reading) -> None:
        if _mode_of(frame) == "messages":
            messages = objects_at(frame.value)
            self._nodes[text_at(messages, 0, "id")] = text_at(messages, 1, "langgraph_node")
        else:
            messages = [it for update in frame.fields.values() for it in objects_at(update, "messages")]
        for message in filter(self._is_new, messages):
            self._read_message(message, reading)
        if not messages:
            reading.add_opaque()
        if not self._has_checkpoints:  # then only a message that stops half-way shows a cut
            is_open = frame.name == "messages/partial" or at(messages, 0, "type") == "AIMessageChunk"
            if is_open and _content_of(messages[0] if messages else {}) and not _reason_of(messages[0]):
                reading.go_on()
            elif not is_open or _reason_of(at(messages, 0)) or at(messages, 0, "chunk_position") == "last":
                reading.end()

    def _read_state(self, values: Any, reading: Reading, is_last: bool) -> None:
        self._state = objects_at(values, "messages")
        self._in_thread.update(text_at(message, "id") for message in self._state)
        if self._earlier is None:
            self._earlier = {text_at(message, "id") for message in self._state}
        if is_last:
            self._settle(reading)
        else:
            reading.go_on()

    def _read_interrupts(self, frame: Frame, reading: Reading) -> None:
        """What a paused run asks is its reply. One that asks for a tool call to be approved has said it all."""
        if self._earlier is None:  # a whole body, which has the thread's earlier turns too
            for message in objects_at(frame.fields, "messages"):
                self._state = [] if message.get("type") == "human" else [*self._state, message]
        self._settle(reading)
        for pause in objects_at(frame.fields, "__interrupt__"):
            if not at(pause, "value", "action_requests"):
                self._said.set(reading, text_at(pause, "id") or as_text(pause), as_text(pause.get("value")))

    def _settle(self, reading: Reading) -> None:
        """A graph streams every model that it calls, such as a router's. The reply is what it added to the thread."""
        added = list(filter(self._is_new, self._state))
        if any(map(_content_of, added)):
            self._said.keep_only(reading, [*(text_at(message, "id") for message in added), *self._replaced_by(added)])
        elif not added:
            reading.add_opaque()
        for message in added:
            self._read_message(message, reading)
        reading.end()

    def _replaced_by(self, added: list[dict[str, Any]]) -> list[str]:
        """Return the ids of the messages that the user saw before another took their place.

        A page shows all that streams. But JSON is no answer, nor is one word that was never the thread's or the node's.
        """
        final = LF.join(map(_content_of, added))
        rewriting = {self._nodes.get(key) for message in added if (key := text_at(message, "id")) not in self._by_model}
        seen = self._in_thread | {
            key for key, node in self._nodes.items() if node in rewriting or not _is_a_label(self._said.text_of(key))
        }
        return [key for key in seen if (text := self._said.text_of(key).strip()) not in final and not json_object(text)]

    def _is_new(self, message: dict[str, Any]) -> bool:
        is_agents = message.get("type", message.get("role")) in ("ai", "AIMessageChunk", "assistant")
        return is_agents and (not message.get("id") or text_at(message, "id") not in (self._earlier or ()))

    def _read_message(self, message: dict[str, Any], reading: Reading) -> None:
        key, text = text_at(message, "id"), _content_of(message)
        if message.get("type") == "AIMessageChunk" and not (self._state and message in self._state):
            self._said.extend(reading, key, text)
            self._by_model.add(key)
            for call in objects_at(message, "tool_call_chunks"):
                place = f"{key} {call.get('index')}"  # only a call's first piece has its id
                self._call_ids[place] = text_at(call, "id") or self._call_ids.get(place, place)
                reading.add_tool_call(text_at(call, "name"), text_at(call, "args"), self._call_ids[place], whole=False)
        else:
            self._said.set(reading, key or text, text)
            for call in objects_at(message, "tool_calls"):
                reading.add_tool_call(text_at(call, "name"), call.get("args"), text_at(call, "id") or as_text(call))
        reading.reasoned |= any(it.get("type") in ("reasoning", "thinking") for it in objects_at(message, "content"))
        reading.count(at(message, "usage_metadata", "input_tokens"), at(message, "usage_metadata", "output_tokens"))
        reading.stop(_reason_of(message))


def _mode_of(frame: Frame) -> str:
    return frame.name.partition("|")[0].partition("/")[0]


def _is_a_label(text: str) -> bool:
    return text.isascii() and len(text.split()) < 2


def _content_of(message: dict[str, Any]) -> str:
    content = message.get("content")
    blocks = content if isinstance(content, list) else [content]
    return "".join(text_at(block, "text") if at(block, "type") == "text" else text_at(block) for block in blocks)


def _reason_of(message: Any) -> str:
    metadata = at(message, "response_metadata")
    return text_at(metadata, "finish_reason") or text_at(metadata, "stop_reason")
