"""A chat on a WebSocket, rewritten as one request for each turn, so that it is reviewed as any other request is.

A turn's body has a field for each opening message and one for the prompt's message. Its `sends` say how those are
wrapped and when they go. Its response is the frames that followed the prompt, as server-sent events.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from probes.core.capture.formats.captured import Capture, Message, Request, Response, Send, Taken
from probes.core.capture.request import signs
from probes.core.capture.request.supplies import Path, leaves_of
from probes.core.capture.request.typed_text import Typed
from probes.core.reader.messages import frames_of_message
from probes.core.reader.values import RECORD_END, at, parse_json

_PROMPTS_FIELD = "message"
_SOCKET_IO_HEAD = re.compile(r"4\d(?:/[^,?]*(?:,|$))?\d*")  # its kind, namespace, and a number to acknowledge
_ENGINE_IO_OWN = ("2", "3", "2probe", "3probe", "5", "6")  # its heartbeat, and the upgrade from polling
_OF_THE_TRANSPORT = ("sid", "t", "transport")  # in its query
_HEARTBEATS = ("ping", "pong", "heartbeat", "6")  # SignalR's is a number
_KIND_FIELDS = ("type", "event", "action", "op", "method", "target", "command")
_OF_THE_HANDSHAKE = re.compile(r"(?i)upgrade|sec-websocket-(key|version|extensions)|pragma|cache-control")
_MOST_TURNS, _MOST_OPENING = 20, 20
_EVENTS = (("Content-Type", "text/event-stream"),)
NEW_CONNECTION = (
    "Each turn opens a new connection. The chat remembers earlier turns only through an id or a history that is sent."
)


@dataclass(frozen=True)
class _Packet:
    """A message is `before`, `payload` and `after`. The payload is None where there is only a wrapping."""

    before: str = ""
    payload: Any = None
    after: str = ""
    is_json: bool = True
    event: str = ""

    @property
    def kind(self) -> tuple[str, ...]:
        named = (str(found) for name in _KIND_FIELDS if isinstance(found := at(self.payload, name), str | int))
        return self.event, *named


def as_requests(capture: Capture, prompt: str) -> Capture:
    """Only a socket that was sent `prompt` is rewritten."""
    typed, requests, polls = Typed.of(prompt), [], []
    for request in capture.requests:
        polled = _polls_before(request, capture.requests)
        turns = [_without_own_ids_cookie(turn, capture) for turn in _turns(request, polled, typed)]
        requests += turns or [replace(request, messages=())]
        polls += polled if turns else []
    return replace(capture, requests=tuple(request for request in requests if request not in polls))


def _turns(socket: Request, polls: list[Request], typed: Typed) -> Iterator[Request]:
    is_socket_io = "EIO" in _query(socket)
    messages = [it for it in (*_polled(polls), *socket.messages) if not _is_heartbeat(it.text, is_socket_io)]
    packets = {number: _packet(it.text, is_socket_io) for number, it in enumerate(messages) if it.is_sent}
    holders = [
        (number, path)
        for number, packet in packets.items()
        for path, text in _strings(packet.payload)
        if (typed.is_all_of(text) or typed.places_in(text)) and not (path and path[-1] in _KIND_FIELDS)
    ]
    if not holders:
        return
    # A page may also report what is being typed, which gets little or no answer.
    chosen, path = max(holders, key=lambda holder: len(_until_next_send(messages, holder[0])))
    asked = [number for number, it in packets.items() if number == chosen or _is_like(it, packets[chosen], path)]
    drafts = {packets[number].kind for number, _ in holders if number not in asked}
    opening = [number for number in packets if number < asked[0] and packets[number].kind not in drafts]
    greeting = [it.text for it in messages[: asked[0]] if not it.is_sent]
    headers = tuple(pair for pair in socket.headers if not _OF_THE_HANDSHAKE.fullmatch(pair[0]))
    for turn, end in zip(asked, [*asked[1:], len(messages)], strict=True):
        if abs(asked.index(turn) - asked.index(chosen)) > _MOST_TURNS:
            continue
        body, sends, own = {}, [], socket.url + str(socket.headers)
        for position, number in enumerate([*opening[:_MOST_OPENING], turn], 1):
            packet, heard = packets[number], sum(not it.is_sent for it in messages[: min(number, asked[0])])
            name = _PROMPTS_FIELD if number == turn else f"{signs.snake(packet.event)[:30] or 'opening'}_{position}"
            taken = tuple(_taken(packet.payload, greeting[:heard], own))
            if packet.payload is not None:
                body[name] = _without(packet.payload, [it.put_at for it in taken])
                own += json.dumps(body[name])
            sends.append(Send(name, packet.before, packet.after, packet.is_json, heard, taken))
        answer = Response(200, _EVENTS, _as_events([it.text for it in messages[turn:end] if not it.is_sent]))
        yield Request(
            "GET", _address(socket), headers, json.dumps(body, ensure_ascii=False), answer, sends=tuple(sends)
        )


def _without_own_ids_cookie(turn: Request, capture: Capture) -> Request:
    """A page may copy the id that it made up into a cookie. Kept as a secret, that would join every conversation."""
    named = [text for path, text in _strings(parse_json(turn.body)) if signs.names_a_conversation(str(path[-1]))]
    made_up = {text for text in named if signs.UUID.fullmatch(text) and not _was_issued(text, capture)}
    cookies = "; ".join(it for it in turn.header("Cookie").split("; ") if it.partition("=")[2] not in made_up)
    others = tuple(pair for pair in turn.headers if pair[0].lower() != "cookie")
    return replace(turn, headers=(*others, ("Cookie", cookies)) if cookies else others)


def _was_issued(value: str, capture: Capture) -> bool:
    answers = (it.response for it in capture.requests if it.response and value not in it.url + it.body)
    return any(value in answer.body + str(answer.headers) for answer in answers)


def _until_next_send(messages: list[Message], number: int) -> str:
    later = messages[number + 1 :]
    return "".join(it.text for it in later[: next((n for n, it in enumerate(later) if it.is_sent), None)])


def _is_like(packet: _Packet, prompts: _Packet, path: Path) -> bool:
    """Whether this is another turn's prompt. Among plain texts, only a sentence can be told from a command."""
    text = at(packet.payload, *path)
    return packet.kind == prompts.kind and isinstance(text, str) and (prompts.is_json or text.count(" ") > 1)


def _packet(text: str, is_socket_io: bool) -> _Packet:
    head = found[0] if is_socket_io and (found := _SOCKET_IO_HEAD.match(text)) else ""
    tail = RECORD_END if text.endswith(RECORD_END) else ""
    match parse_json(text.removeprefix(head).removesuffix(tail)):
        case [str(event)] if head:
            return _Packet(text, event=event)
        case [str(event), argument] if head and argument is not None:
            return _Packet(f"{head}[{json.dumps(event)},", argument, "]", event=event)
        case [str(event), *_] as arguments if head:
            return _Packet(head, arguments, event=event)
        case dict() | list() as value:
            return _Packet(head, value, tail)
    return _Packet(head) if head == text else _Packet(head, text.removeprefix(head), is_json=False)


def _is_heartbeat(text: str, is_socket_io: bool) -> bool:
    """The script's `answers_heartbeat` leaves the same messages out of its count."""
    kind = at(parse_json(text.removesuffix(RECORD_END)), "type")
    return text in _ENGINE_IO_OWN if is_socket_io else text in ("ping", "pong") or str(kind) in _HEARTBEATS


def _strings(value: Any) -> Iterator[tuple[Path, str]]:
    return ((path, leaf) for path, leaf in leaves_of(value) if isinstance(leaf, str))


def _taken(payload: Any, heard: list[str], own: str) -> Iterator[Taken]:
    """Find the ids and tokens that the server gave on this connection. `own` is what the page had sent by then."""
    documents = [re.sub(r"^[^{\[]*", "", text).removesuffix(RECORD_END) for text in heard]
    given = {text: path for document in reversed(documents) for path, text in _strings(parse_json(document))}
    for path, text in _strings(payload):
        name = str(path[-1]) if path else ""
        is_issued = signs.names_an_id(name) or signs.names_a_credential(name) or signs.is_like_an_id(text)
        if path and is_issued and len(text) >= signs.SHORTEST_UNIQUE and text in given and text not in own:
            yield Taken(path, given[text], signs.names_a_conversation(name) and not signs.names_a_credential(name))


def _without(payload: Any, paths: list[Path]) -> Any:
    copy = json.loads(json.dumps(payload))
    for *steps, name in paths:
        if isinstance(holder := at(copy, *steps), dict):
            del holder[name]
        else:
            holder[name] = None
    return copy


def _as_events(messages: Sequence[str]) -> str:
    frames = (frame for message in messages for frame in frames_of_message(message))
    return "".join(f"event: {it.name}\ndata: " + it.data.replace("\n", "\ndata: ") + "\n\n" for it in frames)


# Socket.IO begins by polling unless it is told not to, and then moves to a WebSocket. The script starts there.


def _query(request: Request) -> dict[str, str]:
    return dict(parse_qsl(urlsplit(request.url).query))


def _address(socket: Request) -> str:
    url, query = urlsplit(socket.http_url), _query(socket)
    if "EIO" in query:
        url = url._replace(query=urlencode({name: it for name, it in query.items() if name not in _OF_THE_TRANSPORT}))
    return url.geturl()


def _polls_before(socket: Request, requests: Sequence[Request]) -> list[Request]:
    session = _query(socket).get("sid") if socket.messages else None
    return [it for it in requests if not it.messages and _query(it).get("sid") == session] if session else []


def _polled(polls: list[Request]) -> list[Message]:
    """A poll starts before the message that it brings the answer to, so the order is the protocol's, not the HAR's."""
    sent = [text for it in polls if it.body for text in it.body.split(RECORD_END)]
    answers = [it.response.body for it in polls if it.method == "GET" and it.response and it.response.status == 200]
    messages = [Message(True, text) for text in sent]
    messages += [Message(False, text) for answer in answers for text in answer.split(RECORD_END) if text]
    return [Message(False, "0"), *sorted(messages, key=lambda it: not it.text.startswith("40"))] if polls else []
