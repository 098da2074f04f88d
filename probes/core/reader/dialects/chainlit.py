"""Chainlit's Socket.IO events. Its page shows a tree of steps, of which the assistant's messages are the reply."""

import re
from typing import Any

from probes.core.reader.frames import Frame
from probes.core.reader.reading import Dialect, Reading
from probes.core.reader.values import LF, as_text, at, one_of, parse_json, text_at

_STEP_EVENTS = ("new_message", "update_message", "stream_start")
_SHOWN_STEPS = ("assistant_message", "system_message")
_MODELS_STATUS = f"Error code: ({one_of('45')}{one_of('0-9')}{{2}})"  # as OpenAI's and Anthropic's clients word it


class Chainlit(Dialect):
    name, title = "chainlit", "Chainlit"

    def __init__(self) -> None:
        self._messages: dict[str, list[str]] = {}  # the pieces of each, by its id
        # A greeting and its task_end come before the step in which the app handles the prompt.
        self._is_handling = self._has_handled = False

    def recognises(self, frame: Frame) -> bool:
        return frame.name in _STEP_EVENTS and frame.fields.keys() >= {"threadId", "output", "isError"}

    def owns(self, frame: Frame) -> bool:
        return frame.name != "error"

    def read(self, frame: Frame, reading: Reading) -> None:
        fields, key = frame.fields, text_at(frame.fields, "id")
        if frame.name in _STEP_EVENTS:
            self._read_step(fields, reading)
        elif frame.name == "stream_token" and key in self._messages:
            self._add_token(key, text_at(fields, "token"), bool(fields.get("isSequence")), reading)
        elif frame.name == "delete_message" and key in self._messages:
            del self._messages[key]
            self._show(reading)
        elif frame.name == "ask" and self._is_handling:  # the app waits for the user, so the turn is over
            self._read_step(at(fields, "msg") if text_at(fields, "msg", "id") else {}, reading)
            reading.end()
        elif frame.name == "task_end" and (self._has_handled or reading.faults):
            reading.end()

    def _read_step(self, step: dict[str, Any], reading: Reading) -> None:
        key, kind, name, output = (text_at(step, field) for field in ("id", "type", "name", "output"))
        is_handler = (kind, name) == ("run", "on_message")
        if is_handler:
            self._is_handling, self._has_handled = True, bool(step.get("end"))
        # The app may get over the failure of any other step.
        if step.get("isError") and (is_handler or kind in _SHOWN_STEPS):
            status = re.search(_MODELS_STATUS, output)
            reading.fail({"message": output} | ({"code": f"upstream_{status[1]}"} if status else {}))
        elif is_handler or not self._is_handling:
            return
        elif kind in _SHOWN_STEPS:
            self._messages[key] = [output]
            self._show(reading)
        elif kind == "tool":
            given = as_text(step.get("input"))
            reading.add_tool_call(name, parse_json(given) or given, key)
        elif kind != "user_message":
            reading.reasoned |= bool(output)

    def _add_token(self, key: str, token: str, is_whole: bool, reading: Reading) -> None:
        pieces = self._messages[key]
        goes_on = not is_whole and any(pieces) and key == next(reversed(self._messages))
        if is_whole:
            pieces.clear()
        pieces.append(token)
        if goes_on:
            reading.add_text(token)
        else:
            self._show(reading)

    def _show(self, reading: Reading) -> None:
        reading.add_whole_text((LF + LF).join(filter(None, map("".join, self._messages.values()))))
