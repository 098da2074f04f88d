"""Reading a reply that comes as messages, such as a WebSocket's."""

import json

from probes.core.reader.faults import is_binary
from probes.core.reader.frames import UNNAMED, Events, Frame
from probes.core.reader.response import TELLING_START, Reader
from probes.core.reader.values import DONE, LF, RECORD_END, parse_json

# RFC 6455, section 7.4, and IANA's registry
TIDY_CLOSE_CODES = (1000, 1005)
APP_CLOSE_CODES = 4000  # apps commonly add an HTTP status to this
_STATUS_OF_CLOSE_CODE = {1013: 429, 3000: 401, 4001: 401}


class MessageReader(Reader):
    """Call `take_message` with each message, and then `finish`."""

    @property
    def has_ended(self) -> bool:
        """Whether a WebSocket has said that the reply is over."""
        if self._place and self.reply.keys() & {"end", "end_text"}:
            return not self._place.is_cut
        return self.reading.finished and (self._has_text or bool(self.reading.calls))

    @property
    def _has_text(self) -> bool:
        """This is asked after every message, so it does not join the pieces."""
        return self._place.has_text if self._place else any(map(str.strip, self.reading.pieces))

    @property
    def may_be_whole(self) -> bool:
        """Whether there is text, and nothing says that more must come."""
        return self._has_text and not (self.reading.more_to_come or self.reading.stops_inside_text)

    def take_message(self, message: str) -> list[Frame]:
        self.start = self.start or message[:TELLING_START]
        self.reading.is_binary |= self.reply.get("text") == "data" and is_binary(message)
        return self._take_all(frames_of_message(message))

    def close(self, code: int | None = None, reason: str = "") -> None:
        """The server closed or dropped its WebSocket. That is a fault unless it was tidy, or the reply was over."""
        if code is None:
            self.break_off("the connection was dropped")
        elif code not in TIDY_CLOSE_CODES and not (self.has_ended or self.reading.faults):
            status = _STATUS_OF_CLOSE_CODE.get(code, code % APP_CLOSE_CODES)
            self.reading.fail({"code": status, "message": f"the connection was closed with code {code}: {reason}"})

    def break_off(self, why: str) -> None:
        if not self.has_ended:
            self.reading.finished, self.reading.unfinished_frame = False, why


def frames_of_message(message: str) -> list[Frame]:
    """A WebSocket message is a frame already, once the wrapping of Socket.IO or SignalR is taken off."""
    if message.startswith(("42", "43", "44")) and (frames := _socket_io(message[1], message[2:])):
        return frames
    if message.endswith(RECORD_END):
        return [Frame(UNNAMED, part) for part in message.split(RECORD_END) if part]
    if message.startswith(("data: {", "data: " + DONE)):  # a model's stream, passed on as it came
        return Events().feed(message + LF + LF)
    return [Frame(UNNAMED, message)]


def _socket_io(kind: str, packet: str) -> list[Frame]:
    """A packet is an optional namespace, an optional number to acknowledge, and JSON."""
    payload = parse_json((packet.partition(",")[2] if packet.startswith("/") else packet).lstrip("0123456789"))
    match kind, payload:
        case "2", [str(name), *arguments]:
            return [Frame(name, json.dumps(arguments[0], ensure_ascii=False) if arguments else "")]
        case "3", [*arguments]:
            return [Frame("ack", json.dumps(argument, ensure_ascii=False)) for argument in arguments]
        case "4", dict() | str():
            return [Frame("error", json.dumps(payload, ensure_ascii=False))]
    return []
