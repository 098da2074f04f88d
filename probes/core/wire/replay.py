"""Recorded requests as a shell script. Secrets come from variables, and all else is quoted."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence
from http import HTTPStatus
from urllib.parse import urlsplit

from probes.core.text import visible
from probes.core.wire.exchange import Encoding, Exchange, Fill, Given, shell_name
from probes.core.wire.redaction import MASK

NEXT_LINE = " \\\n  "  # between the arguments of a long command
NEW_UUID = "$(uuidgen 2>/dev/null || cat /proc/sys/kernel/random/uuid)"
PROXY_PASSWORD = "PROXY_PASSWORD"  # the variable that holds it
_AUTOMATIC = ("content-length", "accept-encoding", "connection", "transfer-encoding")
_WEBSOCKET_HANDSHAKE = (
    "Connection: Upgrade",
    "Upgrade: websocket",
    "Sec-WebSocket-Version: 13",
    "Sec-WebSocket-Key: Y2xpcHB5b3BzLXJlcG9ydA==",
)
_FIELD_BEFORE = re.compile(r"""([A-Za-z][\w-]*)["']?\s*[=:]\s*["']?$""")
_CHECKS = r"""stop() { printf 'Stopped: %s\n%s\n' "$1" "$answer" >&2; exit 1; }
require() {
  code=${answer: -3} answer=${answer%???}
  [[ $code == $1?? ]] || stop "$2 got status $code. It had passed for the probe, so nothing is reproduced."
}"""
_LONGEST_ARGUMENT = 30_000  # characters; Linux takes 128 KB


def options(proxy: str, ca_file: str, proxy_user: str = "") -> str:
    """`ca_file` is shell text, not a name to quote."""
    flags = "-sS --globoff --max-time 110"
    if proxy:
        flags += f" --proxy {shlex.quote(proxy)}"
    if proxy and proxy_user:
        flags += f' --proxy-user {shlex.quote(proxy_user)}:"${PROXY_PASSWORD}"'
    if ca_file:
        flags += f" --cacert {ca_file}"
    return flags


def script(exchanges: Sequence[Exchange], proxy: str = "", ca_file: str = "", proxy_user: str = "") -> str:
    """Return commands that make these requests in order, and show the last one's answer.

    They stop where an earlier step fails, since the last request would then be refused for another reason than the
    probe's was. They are in a subshell, so that stopping does not close the terminal that they were pasted into.
    """
    return _Writer(exchanges, proxy, ca_file, proxy_user).write()


class _Writer:
    def __init__(self, exchanges: Sequence[Exchange], proxy: str, ca_file: str, proxy_user: str) -> None:
        self._exchanges = exchanges
        self._proxy, self._ca_file, self._proxy_user = proxy, ca_file, proxy_user
        self._has_cookies = any(exchange.header("set-cookie") for exchange in exchanges[:-1])
        self._proxy_login = proxy_user and not all(exchange.bypassed_proxy for exchange in exchanges)
        self._given: list[Given] = []
        self._needed: list[str] = []
        self._unknown: list[str] = []

    def write(self) -> str:
        *earlier, last = self._exchanges
        lines = [_CHECKS] if earlier else []
        lines += ["cookies=$(mktemp)"] if self._has_cookies else []
        for exchange in self._exchanges:
            for variable, text in exchange.new_ids.items():
                lines.append(f"{variable}={NEW_UUID}")
                self._given.append(Given(variable, text=text))
        for position, exchange in enumerate(earlier, 1):
            lines += self._step(f"request {position}", exchange, self._exchanges[position:])
        lines.append(self._command(last, "-i -N"))
        variables = dict.fromkeys([*self._needed, *self._unknown, *([PROXY_PASSWORD] if self._proxy_login else [])])
        required = [f': "${{{name}:?Set it first.}}"' for name in variables]
        return "\n".join([*self._notes(), "(", *required, *lines, ")"]) + "\n"

    def _notes(self) -> Iterator[str]:
        if self._needed:
            yield f"# Set {', '.join(self._needed)} first."
        if self._unknown:
            yield f"# Set {', '.join(self._unknown)} too: the script worked that out, or had it from an earlier probe."
        if self._proxy_login:
            yield f"# Set {PROXY_PASSWORD} to the proxy's password."
        if self._ca_file:
            yield f"# Save the environment's CA bundle as {self._ca_file}."
        if any(exchange.is_websocket for exchange in self._exchanges):
            yield "# Of a WebSocket, curl makes the handshake alone, and sends no messages."

    def _step(self, name: str, exchange: Exchange, later: Sequence[Exchange]) -> list[str]:
        used = {name for other in later for fill in other.fills for name in fill.variables}
        gives = [given for given in exchange.gives if given.text or given.variable in used]
        with_headers = any(given.header for given in gives)
        flags = "-w '%{http_code}'" + (' -D "$headers"' if with_headers else "")
        lines = ["headers=$(mktemp)"] if with_headers else []
        lines.append(f"answer=$({self._command(exchange, flags)})")
        self._given += gives
        if exchange.status and exchange.status < HTTPStatus.BAD_REQUEST:
            lines.append(f"require {exchange.status // 100} '{name}'")
        else:  # the script went on after this refusal, as it does after a challenge
            lines.append("answer=${answer%???}")
        for given in gives:
            lines.append(f'{given.variable}={_reading(given)} && [ -n "${given.variable}" ] ||')
            lines.append(f"  stop 'the answer to {name} has no {given.variable}.'")
        return lines

    def _command(self, exchange: Exchange, flags: str) -> str:
        fills = iter(exchange.fills)
        url = re.sub("^ws", "http", exchange.url)
        common = options("" if exchange.bypassed_proxy else self._proxy, self._ca_file, self._proxy_user)
        if exchange.is_websocket:
            common += " --http1.1 --max-time 5"
        if self._has_cookies:
            common += ' -b "$cookies" -c "$cookies"'
        start = ["curl", common, flags, "-X", _quoted(exchange.method), "--url", self._word(url, fills)]
        arguments = [" ".join(filter(None, start)), *self._headers(exchange, fills)]
        if exchange.is_websocket:
            return NEXT_LINE.join([*arguments, *(f"-H {_quoted(header)}" for header in _WEBSOCKET_HANDSHAKE)])
        if not exchange.request_body:
            return NEXT_LINE.join(arguments)
        body = self._word(exchange.request_body, fills)
        if len(body) > _LONGEST_ARGUMENT:
            return f"printf %s {body} | " + NEXT_LINE.join([*arguments, "--data-binary @-"])
        return NEXT_LINE.join([*arguments, f"--data-raw {body}"])

    def _headers(self, exchange: Exchange, fills: Iterator[Fill]) -> Iterator[str]:
        usual = {"accept": "*/*", "host": urlsplit(exchange.url.replace(MASK, "")).netloc}
        for name, value in exchange.request_headers:
            own = [next(fills, Fill()) for _ in range(value.count(MASK))]
            from_jar = self._has_cookies and name.lower() == "cookie" and not any(fill.variables for fill in own)
            if name.lower() not in _AUTOMATIC and usual.get(name.lower()) != value and not from_jar:
                yield f"-H {self._word(f'{name}: {value}', iter(own), name)}"

    def _word(self, text: str, fills: Iterator[Fill], header: str = "") -> str:
        first, *after_masks = text.split(MASK)
        word, before = self._text(first), first
        for following in after_masks:
            field = _FIELD_BEFORE.search(before[-80:])
            word += self._fill(next(fills, Fill()), header or (field[1] if field else "secret")) + self._text(following)
            before = following
        return word

    def _text(self, text: str) -> str:
        """An id that an earlier response gave is replaced with the one that it gives this time."""
        variables = {given.text: given.variable for given in self._given if given.text}
        pieces = re.split(f"({'|'.join(map(re.escape, variables))})", text) if variables else [text]
        return "".join(f'"${variables[piece]}"' if piece in variables else _quoted(piece) for piece in pieces if piece)

    def _fill(self, fill: Fill, field: str) -> str:
        if not fill.variables and fill.text:
            return _quoted(fill.text)
        if not fill.variables:
            name = shell_name(field)
            self._unknown.append(f"{name}_{len(self._unknown) + 1}" if name in self._unknown else name)
            return f'"${self._unknown[-1]}"'
        known = [*self._needed, *(given.variable for given in self._given)]
        self._needed += [name for name in fill.variables if name not in known]
        if fill.encoding not in (Encoding.BASIC, Encoding.BASIC_OF_URL):
            return _expansion(fill.variables[0], fill.encoding)
        each = Encoding.URL if fill.encoding == Encoding.BASIC_OF_URL else Encoding.PLAIN
        pair = ":".join(_expansion(name, each) for name in fill.variables)
        return f'"$(printf %s {_quoted(fill.text) if fill.text else ""}{pair} | jq -sRr @base64)"'


def _expansion(variable: str, encoding: str) -> str:
    program = {Encoding.URL.value: "@uri", Encoding.JSON.value: "'tojson[1:-1]'"}.get(encoding)
    return f'"$(printf %s "${variable}" | jq -sRr {program})"' if program else f'"${variable}"'


def _reading(given: Given) -> str:
    """Return shell text for the value in the answer that was just received."""
    if given.header:
        return f"""$(grep -iF {_quoted(given.header + ":")} "$headers" | cut -d ' ' -f 2- | tr -d '\\r')"""
    if given.path is None:
        return '$(printf %s "$answer")'
    steps = [
        f".{step}" if str(step).isidentifier() and str(step).isascii() else f".[{json.dumps(step)}]"
        for step in given.path
    ]
    return f"""$(printf %s "$answer" | jq -r {_quoted((" | ".join(steps) or ".") + " // empty")})"""


def _quoted(text: str) -> str:
    """Characters that would steer a terminal are written as escapes, which bash and zsh read."""
    if visible(text) == text:
        return shlex.quote(text)
    data = text.encode("utf-8", "replace")
    return (
        "$'"
        + "".join(chr(byte) if 32 <= byte < 127 and byte not in b"\\'" else f"\\x{byte:02x}" for byte in data)
        + "'"
    )
