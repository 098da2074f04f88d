"""A WebSocket message is a frame already, once the wrapping of Socket.IO or SignalR is taken off."""

import json
import re

from probes.core.text import parse_json
from probes.core.wire.framing import sse
from probes.core.wire.framing.frame import UNNAMED, Frame

_SOCKET_IO = re.compile(r"4([24])(?:/[\w/-]*,)?\d*(?=[\[{])")
_SOCKET_IO_REFUSAL = "4"
_SIGNALR_END = "\x1e"


def frames_of(message: str) -> list[Frame]:
    if packet := _SOCKET_IO.match(message):
        payload = message[packet.end() :]
        if packet[1] == _SOCKET_IO_REFUSAL:
            return [Frame("error", payload)]
        match parse_json(payload):
            case [str(name), argument, *_]:
                return [Frame(name, json.dumps(argument, ensure_ascii=False))]
    if message.endswith(_SIGNALR_END):
        return [Frame(UNNAMED, part) for part in message.split(_SIGNALR_END) if part]
    if message.startswith(("data: {", "data: [DONE]")):  # a model's stream, passed on as it came
        return sse.Decoder().feed(message + "\n\n")
    return [Frame(UNNAMED, message)]
