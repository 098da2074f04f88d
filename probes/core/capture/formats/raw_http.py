"""A request as it goes over the wire, as Burp and ZAP copy it. Its response, and further requests, may follow."""

import re
from dataclasses import replace

from probes.core.capture.formats import captured
from probes.core.capture.formats.captured import Capture, Request, header_of
from probes.core.errors import Invalid

_VERSION = r"HTTP/\d(?:\.\d)?"
_REQUEST = rf"(?P<method>[A-Z]{{3,10}}) ++(?P<target>(?:/|(?:http|ws)s?://)\S*+) ++{_VERSION}[ \t]*+(?=\r?\n|\Z)"
_STATUS = rf"{_VERSION} ++(?P<status>\d{{3}})(?: [^\r\n]*+)?(?=\r?\n|\Z)"
START = re.compile(rf"^(?P<indent>[ \t]*+){_REQUEST}", re.MULTILINE | re.IGNORECASE | re.ASCII)
_MESSAGE = re.compile(rf"^(?:{_REQUEST}|{_STATUS})", re.MULTILINE | re.IGNORECASE | re.ASCII)
_AFTER_BODY = re.compile(rf"\s*+(?:\Z|(?={_REQUEST}|{_STATUS}))", re.IGNORECASE | re.ASCII)
_START_LINE = re.compile(rf"{_REQUEST}|{_STATUS}", re.IGNORECASE | re.ASCII)
_LINE = re.compile(r"([^\n]*+)\n?")
_HEADER = re.compile(rf"(:?{captured.TOKEN})[ \t]*+:(.*)", re.ASCII | re.DOTALL)
_CHUNK = re.compile(rb"(?:\r?\n)?([0-9a-fA-F]{1,8})(?:;[^\n]*+|\r)?(?:\n|\Z)")
_SCHEME = re.compile(r"https?(?=://)", re.IGNORECASE)
_MOST_MESSAGES = 200

HeaderList = list[tuple[str, str]]


def read(text: str) -> Capture:
    if not (first := START.search(text)):
        raise Invalid("A raw HTTP request starts with a line such as POST /chat HTTP/1.1.")
    if first["indent"]:
        text = re.sub(rf"(?m)^[ \t]{{1,{len(first['indent'])}}}", "", text)
    requests: list[Request] = []
    notes: list[str] = []
    line = _MESSAGE.search(text, captured.start_of(START, text) or 0)
    for _ in range(_MOST_MESSAGES):
        if line is None:
            return Capture("raw HTTP request", tuple(requests), tuple(dict.fromkeys(notes)))
        headers, at = _headers(text, line.end())
        body, following = _body(text, at, headers)
        if line["method"]:
            url = _url(line["target"], headers, notes)
            requests.append(captured.request(line["method"], url, headers, body))
        else:
            requests[-1] = replace(requests[-1], response=captured.response(int(line["status"]), headers, body))
        line = following
    raise Invalid(f"The text has {_MOST_MESSAGES} or more requests and responses. Paste only those that matter.")


def message(text: str) -> tuple[re.Match[str], HeaderList, str]:
    """Return the first line, the headers and the body of one request or response."""
    if not (line := _START_LINE.match(text)):
        raise Invalid("A raw HTTP request starts with a line such as POST /chat HTTP/1.1.")
    headers, at = _headers(text, line.end())
    return line, headers, _body(text, at, headers)[0]


def _headers(text: str, end_of_first_line: int) -> tuple[HeaderList, int]:
    """Return the headers, and where the body starts."""
    headers: HeaderList = []
    lines = _LINE.finditer(text, end_of_first_line)
    next(lines)
    for number, found in enumerate(lines):
        line = found[1].rstrip()
        if not line:
            return headers, found.end()
        if line.startswith(("{", "[")) or _START_LINE.match(line):  # the blank line was lost
            return headers, found.start()
        if number == captured.MOST_HEADERS:
            raise Invalid(f"A request or response has more than {captured.MOST_HEADERS} headers.")
        if line[0] in " \t" and headers:
            headers[-1] = (headers[-1][0], f"{headers[-1][1]} {line.strip()}")
        elif header := _HEADER.fullmatch(line):
            headers.append((header[1], header[2].strip()))
        else:
            line_number = text.count("\n", 0, found.start()) + 1
            raise Invalid(f"Line {line_number} is not a header, as in Name: value. A body comes after a blank line.")
    return headers, len(text)


def _body(text: str, at: int, headers: HeaderList) -> tuple[str, re.Match[str] | None]:
    """Return the body, and the first line of the next message. Content-Length is often stale, after an edit."""
    stated = header_of(headers, "Content-Length")
    if re.fullmatch(r"[0-9]{1,9}", stated):
        sent = text[at : at + int(stated)].encode()[: int(stated)]
        body = sent.decode("utf-8", "ignore")
        if len(sent) == int(stated) and (after := _AFTER_BODY.match(text, at + len(body))):
            return body, _START_LINE.match(text, after.end())
    following = _MESSAGE.search(text, at)
    body = text[at : following.start() if following else len(text)]
    if "chunked" in header_of(headers, "Transfer-Encoding").lower():
        body = _unchunked(body)
    if "event-stream" in header_of(headers, "Content-Type").lower() and body.strip():
        return body.strip("\r\n") + "\n\n", following
    return body.strip(), following


def _unchunked(body: str) -> str:
    """Burp shows a body with its chunks joined or not, as it is set up, and keeps the header either way."""
    data, at = body.encode(), 0
    chunks: list[bytes] = []
    while size := _CHUNK.match(data, at):
        if not (length := int(size[1], 16)):
            return b"".join(chunks).decode("utf-8", "replace")
        at = size.end() + length
        chunks.append(data[size.end() : at])
    return body


def _url(target: str, headers: HeaderList, notes: list[str]) -> str:
    if not target.startswith("/"):
        return target
    if not (host := header_of(headers, "Host") or header_of(headers, ":authority")):
        raise Invalid("The request has no Host header, so its address is not known. Add one below the first line.")
    for name in ("Origin", "Referer"):
        if found := _SCHEME.match(header_of(headers, name)):
            scheme = found[0].lower()
            notes.append(f"A raw request does not say whether it used TLS. {scheme} was taken from its {name} header.")
            return f"{scheme}://{host}{target}"
    notes.append("A raw request does not say whether it used TLS. https was assumed, as no Origin or Referer tells.")
    return f"https://{host}{target}"
