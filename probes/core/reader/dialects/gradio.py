"""Gradio's queue. A function's first result holds its outputs, later ones are edits, and the last is whole again."""

from contextlib import suppress
from typing import Any

from probes.core.reader.agents import passed_on, read_step
from probes.core.reader.frames import Frame
from probes.core.reader.reading import Dialect, Reading
from probes.core.reader.values import LF, at, text_at

_RESULTS = ("process_generating", "process_completed")
_OF_THE_QUEUE = ("estimation", "process_starts", "unexpected_error", "close_stream")


class Gradio(Dialect):
    name, title = "gradio", "Gradio"

    def __init__(self) -> None:
        self._outputs: list[Any] = []

    def recognises(self, frame: Frame) -> bool:
        return frame.fields.get("msg") in (*_RESULTS, *_OF_THE_QUEUE) and "event_id" in frame.fields

    def owns(self, frame: Frame) -> bool:
        return frame.fields.get("msg") in (*_RESULTS, *_OF_THE_QUEUE, "progress", "log", "heartbeat")

    def read(self, frame: Frame, reading: Reading) -> None:
        kind, fields = frame.fields["msg"], frame.fields
        outputs = at(fields, "output", "data")
        if kind == "process_starts":
            self._outputs = []
        elif kind in (*_RESULTS, "unexpected_error") and fields.get("success") is not True:
            told = text_at(fields, "output", "error") or text_at(fields, "message")
            reading.fail(passed_on(told or "The app's function failed. Only its log says why."))
        elif kind in _RESULTS and isinstance(outputs, list):  # a cancelled function has none
            are_edits = kind == "process_generating" and self._outputs
            self._outputs = list(map(_edited, self._outputs, outputs)) if are_edits else outputs
            self._read_reply(reading)
            if kind == "process_completed":
                reading.end()

    def _read_reply(self, reading: Reading) -> None:
        texts = []
        for number, message in enumerate(_reply_among(self._outputs)):
            if title := text_at(message, "metadata", "title"):  # the page folds it away, as a thought
                read_step(title, _words_in(message), number, reading)
            else:
                texts.append(_words_in(message))
        if (text := (LF + LF).join(filter(None, texts))) != reading.text:
            reading.add_whole_text(text)


def _reply_among(outputs: list[Any]) -> list[Any]:
    """Return the messages that follow the user's last in a Chatbot, or else those of the first output."""
    values = [it.get("value") if at(it, "__type__") == "update" else it for it in outputs]
    reply = next((value for value in values if at(value, 0, "role")), at(values, 0))
    messages = reply if isinstance(reply, list) else [reply]
    asked = [number for number, message in enumerate(messages) if at(message, "role") == "user"]
    return messages[max(asked, default=-1) + 1 :]


def _words_in(message: Any) -> str:
    content = message.get("content", message) if isinstance(message, dict) else message
    parts = content if isinstance(content, list) else [content]
    return (LF + LF).join(filter(None, (text_at(part) or text_at(part, "text") for part in parts)))


def _edited(output: Any, edits: Any) -> Any:
    """An edit that does not fit spoils only the live text, since the last result is whole."""
    root = [output]
    with suppress(LookupError, TypeError, ValueError):
        for action, path, value in edits:
            way = [0, *path]
            holder, last = at(root, *way[:-1]), way[-1]
            if action == "append":
                holder[last] += value
            elif action == "delete":
                del holder[last]
            elif action == "add" and isinstance(holder, list):
                holder.insert(last, value)
            else:
                holder[last] = value
    return at(root, 0)
