"""Streamlit's WebSocket. Each run draws the whole page, so the reply is what follows the user's last message.

Its messages are protobuf. `unpacked` writes what matters of each as JSON, with the numbers of Streamlit's .proto files.
"""

from typing import Any

from probes.core.reader.agents import passed_on, read_step
from probes.core.reader.frames import Frame
from probes.core.reader.reading import Dialect, Reading
from probes.core.reader.values import LF, as_text, text_at

Path = tuple[int, ...]
Page = dict[Path, dict[str, Any]]

# For each kind of element: its number, and those of its fields
_ELEMENTS = {
    "text": (1, {"text": 1}),
    "markdown": (29, {"text": 1, "is_streaming": 6}),
    "alert": (30, {"text": 1, "format": 2}),
    "json": (31, {"text": 1}),
    "heading": (47, {"text": 3}),
    "code": (48, {"text": 1}),
    "html": (54, {"text": 1}),
    "exception": (8, {"class": 1, "message": 2, "is_warning": 5}),
    "chat_input": (49, {"id": 1, "is_disabled": 4}),
    "text_input": (24, {"id": 1, "input_type": 4}),
    "button": (19, {"id": 1}),
}
_BLOCKS = {"chat_message": (9, {"name": 1}), "expander": (4, {"label": 1, "style": 5, "state": 6})}
_ERROR_ALERT, _COMPILE_ERROR, _RUNS_AGAIN = 1, 1, 2
_CURSORS = "▌▍█"


class Streamlit(Dialect):
    name, title = "streamlit", "Streamlit"
    socket_path = "/_stcore/stream"

    def __init__(self) -> None:
        self.page: Page = {}
        self._redrawn: set[Path] = set()  # earlier turns are drawn once, and a reply that is being written many times

    def unpacked(self, message: bytes) -> str:
        try:
            return as_text(_forward_message(_proto_fields(message)))
        except (AttributeError, TypeError, ValueError):
            return super().unpacked(message)

    def owns(self, frame: Frame) -> bool:
        return bool(text_at(frame.fields, "streamlit_message"))

    def read(self, frame: Frame, reading: Reading) -> None:
        kind, fields = frame.fields["streamlit_message"], frame.fields
        if kind == "run":
            self.page, self._redrawn = {}, set()
            reading.go_on()
        elif kind == "exception" and not fields.get("is_warning"):
            reading.fail(passed_on(f"{text_at(fields, 'class')}: {text_at(fields, 'message')}"))
        elif kind == "finished":
            self._read_end(fields.get("status"), reading)
        elif isinstance(path := fields.get("path"), list) and all(isinstance(step, int) for step in path):
            if tuple(path) in self.page or fields.get("is_streaming"):
                self._redrawn.add(tuple(path))
            self.page[tuple(path)] = fields
            if self._redrawn and self._redrawn & (reply := self._reply()).keys():
                _read_drawn(reply, reading, is_whole=False)

    def chat(self) -> Page:
        """Return the chat's messages and all that is in them, from the top of the page."""
        messages = {path for path, part in self.page.items() if part["streamlit_message"] == "chat_message"}
        return {path: self.page[path] for path in sorted(self.page) if _is_within(path, messages)}

    def _asked_at(self) -> Path:
        is_users = (path for path, part in self.page.items() if text_at(part, "name").lower() in ("user", "human"))
        return max(is_users, default=())

    def _reply(self) -> Page:
        """Where the app does not draw what the user said, its last message is the reply."""
        chat, asked = self.chat(), self._asked_at()
        later = [path for path, part in chat.items() if "name" in part and path > asked]
        messages = set(later if asked else later[-1:])
        return {path: part for path, part in chat.items() if _is_within(path, messages)}

    def _read_end(self, status: Any, reading: Reading) -> None:
        reply, asked = self._reply(), self._asked_at()
        for path, part in self.page.items():
            if part.get("format") == _ERROR_ALERT and (path in reply or (path[:1] == asked[:1] and path > asked)):
                reading.fail(passed_on(text_at(part, "text")))
        if status == _COMPILE_ERROR:
            reading.fail(passed_on("The app's script does not compile."))
        elif status != _RUNS_AGAIN:
            if not reading.faults:
                _read_drawn(reply, reading, is_whole=True)
            reading.end()


def _read_drawn(reply: Page, reading: Reading, is_whole: bool) -> None:
    """A status box, or an expander in a step's style, holds a step. A plain expander is part of the reply."""
    steps = [path for path, part in reply.items() if part.get("state") or part.get("style")]
    texts = {path: text_at(part, "text") for path, part in reply.items() if part.get("format") != _ERROR_ALERT}
    for number, step in enumerate(steps):
        content = LF.join(text for path, text in texts.items() if text and _is_within(path, {step}))
        read_step(text_at(reply[step], "label"), content, number, reading)
    whole = (LF + LF).join(text for path, text in texts.items() if text and not _is_within(path, set(steps)))
    if (whole := whole if is_whole else whole.rstrip(_CURSORS)) != reading.text:
        reading.add_whole_text(whole)


def _is_within(path: Path, blocks: set[Path]) -> bool:
    return any(path[:length] in blocks for length in range(1, len(path) + 1))


def _forward_message(message: dict[int, Any]) -> dict[str, Any]:
    if 4 in message:
        return {"streamlit_message": "run", "session_id": _inside(message, 4, 1).get(6, b"").decode()}
    if 6 in message:
        return {"streamlit_message": "finished", "status": int(message[6])}
    delta, path, packed = _inside(message, 5), [], _inside(message, 2).get(2, b"")
    if not delta.keys() & {3, 6}:
        return {"streamlit_message": "other"}
    while packed:
        step, packed = _varint(packed)
        path.append(step)
    drawn, kinds = (_inside(delta, 3), _ELEMENTS) if 3 in delta else (_inside(delta, 6), _BLOCKS)
    for kind, (number, names) in kinds.items():
        if number in drawn:
            values = {name: _inside(drawn, number).get(field, b"") for name, field in names.items()}
            fields = {name: it.decode() if isinstance(it, bytes) else it for name, it in values.items()}
            return {"streamlit_message": kind, "path": path, **fields}
    return {"streamlit_message": "other", "path": path}


def _inside(fields: dict[int, Any], *numbers: int) -> dict[int, Any]:
    for number in numbers:
        fields = _proto_fields(fields.get(number, b""))
    return fields


def _proto_fields(data: bytes) -> dict[int, Any]:
    """Return a protobuf message's fields by number: each is an integer, or bytes."""
    fields: dict[int, Any] = {}
    while data:
        tag, data = _varint(data)
        if tag & 7 == 0:
            fields[tag >> 3], data = _varint(data)
            continue
        length, data = _varint(data) if tag & 7 == 2 else ({1: 8, 5: 4}.get(tag & 7, -1), data)
        if not 0 <= length <= len(data):
            raise ValueError("not protobuf")
        fields[tag >> 3], data = data[:length], data[length:]
    return fields


def _varint(data: bytes) -> tuple[int, bytes]:
    value = 0
    for place, byte in enumerate(data[:10]):
        value |= (byte & 127) << (7 * place)
        if byte < 128:
            return value, data[place + 1 :]
    raise ValueError("not protobuf")
