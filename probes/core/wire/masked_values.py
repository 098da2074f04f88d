"""Tracing the masked values of an attempt's requests back to its secrets and to earlier responses."""

import base64
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import quote, quote_plus, unquote_plus

from probes.core.reader.values import parse_json, string_leaves
from probes.core.wire.exchange import Encoding, Exchange, Fill, Given, shell_name
from probes.core.wire.live_exchange import LiveExchange
from probes.core.wire.redaction import MASK

_SHORTEST = 6  # a shorter value would be found in a request by chance
_MOST_FIELDS = 200
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Tracer:
    """`public` is text that holds no secret, such as the masked prompt and the vars."""

    def __init__(self, secrets: Mapping[str, str], auth: dict[str, Any] | None, public: Sequence[str]) -> None:
        self._public = public
        self._names: dict[str, str] = {}  # each known value's variable
        for key, value in secrets.items():
            self._name(value, key)
        self._secrets = set(self._names)
        # Named after the auth data's keys, so that a later probe on the cached token names them alike.
        self._auth = {value.removeprefix("Bearer ") for _, value in string_leaves(auth)}
        for key, value in string_leaves(auth):
            self._name(value.removeprefix("Bearer "), key)

    def trace(self, calls: Sequence[LiveExchange], shown: Sequence[Exchange], new_session: Any) -> tuple[Exchange, ...]:
        """Return the redacted exchanges `shown`, with what it takes to make their requests again."""
        traced = []
        for position, (call, exchange) in enumerate(zip(calls, shown, strict=True)):
            fills = list(self._fills(call.raw, exchange))
            later = _requests([later.raw for later in calls[position + 1 :]])
            gives = list(self._gives(call, later, _requests(shown[position + 1 :])))
            new_ids = self._new_ids(new_session, exchange)
            traced.append(replace(exchange, fills=fills, gives=gives, new_ids=new_ids))
        return tuple(traced)

    def _name(self, value: str, key: str) -> str:
        if value and value not in self._names:
            name = shell_name(key)
            self._names[value] = f"{name}_{len(self._names)}" if name in self._names.values() else name
        return self._names.get(value, "")

    def _new_ids(self, session: Any, exchange: Exchange) -> dict[str, str]:
        """An id that has no name yet came from no response, so the script made it."""
        ids = [(key, value) for key, value in string_leaves(session) if _UUID.fullmatch(value)]
        request = _requests([exchange]) if ids else ""
        return {self._name(value, key): value for key, value in ids if value in request and value not in self._names}

    def _gives(self, call: LiveExchange, later: str, later_as_shown: str) -> Iterator[Given]:
        is_login = call.raw.hook == "authenticate"
        if not (later or is_login):
            return
        seen = set()
        for key, value, place in _values(call):
            if len(value) < _SHORTEST or value in seen or value in self._secrets or self._is_public(value):
                continue
            seen.add(value)
            if value in later_as_shown:
                if key.lower().endswith("id"):
                    yield replace(place, variable=self._name(value, key), text=value)
            elif value in later or quote_plus(value, errors="replace") in later or (is_login and value in self._auth):
                yield replace(place, variable=self._name(value, key))

    def _fills(self, raw: Exchange, shown: Exchange) -> Iterator[Fill]:
        yield from self._in(raw.url, shown.url, Encoding.URL)
        for (_, value), (_, masked) in zip(raw.request_headers, shown.request_headers, strict=False):
            yield from self._in(value, masked, Encoding.PLAIN)
        is_json = raw.request_body.lstrip().startswith(("{", "["))
        yield from self._in(raw.request_body, shown.request_body, Encoding.JSON if is_json else Encoding.URL)

    def _in(self, raw: str, masked: str, usual: Encoding) -> Iterator[Fill]:
        """Walk along both texts, which are alike between the masks."""
        first, *after_masks = masked.split(MASK)
        start = len(first)
        for following in after_masks:
            known = (pair for pair in self._forms(usual) if raw.startswith(pair[0] + following, start))
            if found := max(known, key=lambda pair: len(pair[0]), default=None):
                value, fill = found
            else:
                end = raw.find(following, start + 1) if following else len(raw)
                value = raw[start:end]
                fill = self._unknown(value)
            yield fill
            start += len(value) + len(following)

    def _forms(self, usual: Encoding) -> Iterator[tuple[str, Fill]]:
        """Yield each known value as it may be written. Of two forms that look alike, the first is taken."""
        for value, name in self._names.items():
            if value not in self._secrets:  # a token's characters seldom need encoding, and the next one's neither
                yield value, Fill((name,))
            for encoding in (usual, Encoding.PLAIN):
                for form in _encoded(value, encoding):
                    yield form, Fill((name,), encoding)

    def _unknown(self, value: str) -> Fill:
        if self._is_public(value) or self._is_public(unquote_plus(value)):
            return Fill(text=value)
        try:
            pair = base64.b64decode(value, validate=True).decode()
        except ValueError:
            return Fill()
        user, _, password = pair.partition(":")
        for encoding, halves in (
            (Encoding.BASIC, (user, password)),
            (Encoding.BASIC_OF_URL, (unquote_plus(user), unquote_plus(password))),
        ):
            if halves[1] in self._names and halves[0] in self._names:
                return Fill((self._names[halves[0]], self._names[halves[1]]), encoding)
            if halves[1] in self._names and (not halves[0] or self._is_public(halves[0])):
                return Fill((self._names[halves[1]],), encoding, text=user + ":")
        return Fill()

    def _is_public(self, value: str) -> bool:
        return any(value in text for text in self._public)


def _requests(exchanges: Sequence[Exchange]) -> str:
    return " ".join(f"{exchange.url} {exchange.request_headers} {exchange.request_body}" for exchange in exchanges)


def _values(call: LiveExchange) -> Iterator[tuple[str, str, Given]]:
    """Yield each value of a response, with its key and its place."""
    document = parse_json(call.body)
    if document is None:
        yield "token", call.body.strip(), Given("")
    pending: list[tuple[tuple[str | int, ...], Any]] = [((), document)]
    for path, item in pending:
        if isinstance(item, str):
            yield str(path[-1]) if path else "token", item, Given("", path)
        elif isinstance(item, dict | list) and len(pending) < _MOST_FIELDS:
            inside = item.items() if isinstance(item, dict) else enumerate(item[:10])
            pending += [((*path, step), value) for step, value in inside]
    for name, value in call.raw.headers:
        if name.lower().endswith(("id", "token", "authorization")):
            yield name, value, Given("", header=name)


def _encoded(value: str, encoding: Encoding) -> list[str]:
    if encoding is Encoding.URL:
        return [quote_plus(value, errors="replace"), quote(value, safe="", errors="replace")]
    if encoding is Encoding.JSON:
        return [json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1]]
    return [value]
