"""An HTTP archive, as the network tabs of Chromium, Firefox and Safari export it."""

import base64
import json
import re
from dataclasses import replace
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from probes.core.capture.formats import captured
from probes.core.capture.formats.captured import Capture, Message, Request, Response, object_at
from probes.core.errors import Invalid
from probes.core.reader.values import objects_at, text_at

START = re.compile(r'\A\s*+[{\[]\s*+["{]|^[ \t]*+\{\s*+"log"', re.MULTILINE)
_MOST_ENTRIES = 20_000
_MOST_VALUES = 5_000_000  # parsed JSON takes far more memory than its text
_NOT_TEXT = ("image/", "font/", "audio/", "video/")
_TEXT_MESSAGE = 1  # a WebSocket frame's opcode
_WINDOWS_1252 = {ord(bytes([byte]).decode("cp1252", "ignore") or chr(byte)): byte for byte in range(0x80, 0xA0)}
_CHROMIUM = "WebInspector"
_WITH_SECRETS = (
    'In Chrome or Edge, turn on "Allow to generate HAR with sensitive data" in the settings of the developer tools '
    "and export again, or copy the request as cURL."
)

Json = dict[str, Any]


def read(text: str) -> Capture:
    log = _log(text)
    if len(log["entries"]) > _MOST_ENTRIES:
        raise Invalid(f"The HAR has more than {_MOST_ENTRIES:,} requests. Clear the network tab and record one chat.")
    requests, unreadable, without_body = [], 0, 0
    for entry in _in_order(objects_at(log, "entries")):
        sent = object_at(entry, "request")
        if (url := text_at(sent, "url")) and not captured.is_web_address(url):
            continue
        try:
            requests.append(request := _request(entry))
        except Invalid:
            unreadable += 1
            continue
        if not request.body and isinstance(size := sent.get("bodySize"), int) and size > 0:
            without_body += 1
    if not requests:
        raise Invalid("The HAR holds no request that can be read. Open the network tab, send a message, then export.")
    notes = _sanitized(log, requests)
    if unreadable:
        notes.append(f"Entries of the HAR that could not be read were left out: {unreadable:,}.")
    if without_body:
        notes.append(f"Requests whose body the browser left out of the HAR: {without_body:,}.")
    return Capture("HAR", tuple(requests), tuple(notes))


def _log(text: str) -> Json:
    if text.count(",") + text.count("[") + text.count("{") > _MOST_VALUES:
        raise Invalid("The HAR holds too much. Clear the network tab and record one chat.")
    try:
        document, _ = json.JSONDecoder(strict=False).raw_decode(
            text, text.index("{", captured.start_of(START, text) or 0)
        )
    except json.JSONDecodeError as error:
        raise Invalid(
            f"The text starts as a HAR does, but its JSON breaks on line {error.lineno}, column {error.colno}. "
            "If it was cut off, upload the whole file."
        ) from None
    except (ValueError, RecursionError):
        raise Invalid("The text starts as a HAR does, but is not JSON that can be read.") from None
    log = object_at(document, "log") or document
    if not isinstance(log.get("entries"), list):
        raise Invalid(
            "This is JSON, but not a HAR: it has no log.entries. If it is a request's body, the URL and the headers "
            "are needed too, so copy the whole request as cURL."
        )
    return log


def _in_order(entries: list[Json]) -> list[Json]:
    try:
        return sorted(entries, key=lambda entry: datetime.fromisoformat(text_at(entry, "startedDateTime")))
    except (ValueError, TypeError):  # a time is missing, or only some have a zone
        return entries


def _request(entry: Json) -> Request:
    sent = object_at(entry, "request")
    url, headers = text_at(sent, "url"), _pairs(sent, "headers")
    if (cookies := _pairs(sent, "cookies")) and not captured.has_header(headers, "Cookie"):
        headers.append(("Cookie", "; ".join(f"{name}={value}" for name, value in cookies)))
    content_type, body = _posted(object_at(sent, "postData"))
    if body and content_type.startswith("multipart/") and "boundary=" in content_type:
        headers = [(name, value) for name, value in headers if name.lower() != "content-type"]
    if body and not captured.has_header(headers, "Content-Type"):
        headers.append(("Content-Type", content_type))
    if objects_at(entry, "_webSocketMessages"):
        url, body = re.sub(r"(?i)^http", "ws", url), _messages(entry, "send")
    request = captured.request(text_at(sent, "method") or "GET", url, headers, body, _response(entry))
    return replace(request, messages=_text_messages(entry))


def _posted(data: Json) -> tuple[str, str]:
    content_type, fields = text_at(data, "mimeType"), _pairs(data, "params")
    if text_at(data, "text") or not fields:
        return content_type, _content(data)
    if content_type.startswith("multipart/"):
        return captured.multipart(fields)
    return content_type or captured.FORM, urlencode(fields, errors="replace")


def _response(entry: Json) -> Response | None:
    received = object_at(entry, "response")
    status = str(received.get("status")).strip().removesuffix(".0")
    if not re.fullmatch("[1-9][0-9][0-9]", status):  # browsers write 0 where no answer came
        return None
    content, headers = object_at(received, "content"), _pairs(received, "headers")
    if "/" in text_at(content, "mimeType") and not captured.has_header(headers, "Content-Type"):
        headers.append(("Content-Type", content["mimeType"]))
    return captured.response(int(status), headers, _content(content) or _messages(entry, "receive") or _events(entry))


def _content(content: Json) -> str:
    """What is not text is left out."""
    if text_at(content, "mimeType").startswith(_NOT_TEXT):
        return ""
    if content.get("encoding") != "base64":
        text = text_at(content, "text")
        return _as_utf_8(text) if "event-stream" in text_at(content, "mimeType") else text
    try:
        return base64.b64decode(text_at(content, "text")).decode()
    except ValueError:
        return ""


def _text_messages(entry: Json) -> tuple[Message, ...]:
    return tuple(
        Message(message["type"] == "send", captured.well_formed(text_at(message, "data")))
        for message in objects_at(entry, "_webSocketMessages")
        if message.get("type") in ("send", "receive") and message.get("opcode", _TEXT_MESSAGE) == _TEXT_MESSAGE
    )


def _as_utf_8(text: str) -> str:
    """An event stream is UTF-8, but a browser writes one that is not labelled so as if it were Windows-1252."""
    try:
        return text.translate(_WINDOWS_1252).encode("latin-1").decode()
    except ValueError:
        return text


def _messages(entry: Json, direction: str) -> str:
    """Return a WebSocket's text messages, one a line."""
    texts = (message.text for message in _text_messages(entry) if message.is_sent == (direction == "send"))
    return "\n".join(re.sub(r"[\r\n]+", " ", text.strip("\r\n")) for text in texts)


def _events(entry: Json) -> str:
    """Chromium keeps the events of a stream even where it has no body for it."""
    lines = []
    for event in objects_at(entry, "_eventSourceMessages"):
        if data := text_at(event, "data"):
            if (name := text_at(event, "eventName")) not in ("", "message"):
                lines.append(f"event: {name}\n")
            lines.append("data: " + data.replace("\n", "\ndata: ") + "\n\n")
    return "".join(lines)


def _sanitized(log: Json, requests: list[Request]) -> list[str]:
    """A HAR does not say that it was sanitized, but a preflight still names the header that was taken out."""
    if any(request.header("Cookie") or request.header("Authorization") for request in requests):
        return []
    if any("authorization" in request.header("Access-Control-Request-Headers").lower() for request in requests):
        return [f"The HAR was sanitized: its Authorization headers and cookies were taken out. {_WITH_SECRETS}"]
    if text_at(object_at(log, "creator"), "name") == _CHROMIUM:
        return [f"The HAR has no cookie and no Authorization header, so it may have been sanitized. {_WITH_SECRETS}"]
    return []


def _pairs(owner: Json, key: str) -> list[tuple[str, str]]:
    return [(text_at(item, "name"), text_at(item, "value")) for item in objects_at(owner, key)]
