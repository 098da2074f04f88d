"""Taking a request apart into fields, with what the user typed as one of them."""

import base64
import email.parser
import email.policy
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from probes.core.capture.formats.captured import Request
from probes.core.capture.request import message_list, secrecy, signs
from probes.core.capture.request.layout import (
    Basic,
    BodyKind,
    Elements,
    Encoded,
    Escape,
    Field,
    Layout,
    Members,
    Messages,
    Node,
    Place,
    Text,
)
from probes.core.capture.request.typed_text import Typed
from probes.core.errors import Invalid
from probes.core.reader.values import parse_json
from probes.core.text import excerpt, visible

_MOST_FIELDS = 3000
_DEEPEST = 20
_LONGEST_REQUEST = 150_000  # characters; a script may have 256 KB
_MOST_PROMPTS = 10  # in one text

# httpx writes these itself, for the request that it really sends.
_TRANSPORT_HEADER = re.compile(
    r":.*|host|content-(length|encoding)|accept-encoding|connection|keep-alive|transfer-encoding|te|expect|proxy-.*"
    r"|upgrade|http2-settings|cookie"
)
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_BEFORE_A_VARIABLE = re.compile(r"[A-Za-z-]++ (?:[a-z_]++=)?(?=\$\{?\w++\}?$)")  # as in "Token token=$KEY"
_FORM = re.compile(r"[\w.%\[\]$:+-]++=[^\n]*")
_NAMED_VALUES = (
    re.compile(r"""(?<![\w-])([\w-]{1,40}+)["']? ?[:=] ?(?:"([^"\n]++)"|'([^'\n]++)')"""),
    re.compile(r"<(?:\w{1,20}:)?([\w-]{1,40}+)[^<>]{0,300}+>([^<]++)<"),
    re.compile(r"""(?<![\w-])([\w-]{1,40}+)(?:=|: ?(?:Bearer )?(?=[\w.-]{0,40}\d))([^\s&;,"'<>$)]++)"""),
)
_UNNAMED = "key"  # the name given to a credential that stands in a text without one
_COPY = "copy"  # and to a value that is a secret only because nothing shows it to be harmless
_KINDS = {Place.QUERY: "Query", Place.HEADER: "Header", Place.COOKIE: "Cookie", Place.BODY: "Body"}


def split(request: Request, typed: Typed, secrets: Iterable[str] = (), doubts: Iterable[str] = ()) -> Layout:
    """Each of `secrets` and `doubts` becomes a field of its own, even inside a longer text."""
    if len(request.url) + len(request.body) + sum(len(value) for _, value in request.headers) > _LONGEST_REQUEST:
        raise Invalid(f"The request has over {_LONGEST_REQUEST:,} characters. Capture a message without attachments.")
    return _Splitter(typed, tuple(secrets), tuple(doubts)).layout(request)


@dataclass(frozen=True)
class _Position:
    place: Place
    names: tuple[str, ...] = ()
    name: str = ""

    def below(self, step: str, name: str | None = None) -> "_Position":
        if len(self.names) >= _DEEPEST:
            raise Invalid(
                f"The request's body is nested over {_DEEPEST} levels deep. Write this adapter in the editor."
            )
        return _Position(self.place, (*self.names, step), step if name is None else name)


class _Splitter:
    def __init__(self, typed: Typed, secrets: tuple[str, ...], doubts: tuple[str, ...] = ()) -> None:
        self._typed = typed
        self._secrets = secrets
        self._doubts = doubts
        self._paths: dict[str, int] = {}
        self._count = 0
        self._notes: list[str] = []

    def layout(self, request: Request) -> Layout:
        url = _address(request.url)
        segments = self._segments(url.path)
        query = self._pairs(Place.QUERY, parse_qsl(url.query, keep_blank_values=True))
        kind, body = self._body(request)
        headers = self._headers(request, url, kind)
        origin = f"{url.scheme}://{url.netloc.rpartition('@')[2]}" if url.scheme else ""
        cookies = self._cookies(request)
        return Layout(request.method.upper(), origin, segments, query, headers, cookies, kind, body, tuple(self._notes))

    def _field(self, at: _Position, value: Any, label: str = "", **facts: Any) -> Field:
        self._count += 1
        if self._count > _MOST_FIELDS:
            raise Invalid(f"The request has over {_MOST_FIELDS:,} fields. Write this adapter in the editor.")
        steps = [re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:40] or "_" for name in at.names]
        path = ".".join([at.place, *steps])
        path = path.lower() if at.place is Place.HEADER else path
        self._paths[path] = self._paths.get(path, 0) + 1
        if self._paths[path] > 1:
            path += f"+{self._paths[path]}"
        label = label or f"{_KINDS[at.place]} {visible(excerpt('.'.join(at.names), 80))}".strip()
        field = Field(path, at.place, at.name, label, value, **facts)
        return replace(field, is_credential=True) if self._holds_a_secret(field.text) else field

    def _holds_a_secret(self, text: str) -> bool:
        return any(secret in text for secret in self._secrets)

    def _segments(self, path: str) -> tuple[str | Field, ...]:
        segments: list[str | Field] = []
        name = ""
        for number, segment in enumerate(path.split("/")):
            text = unquote(segment)
            holds_prompt = self._typed.is_all_of(text)
            is_odd = signs.is_like_an_id(text) or (len(text) >= 8 and not secrecy.is_words(text))
            if holds_prompt or is_odd or secrecy.holds_a_copy(text, self._secrets + self._doubts):
                at = _Position(Place.PATH, (str(number),), name.removesuffix("s") + "_id")
                segments.append(self._field(at, text, f"Part {number} of the path", holds_prompt=holds_prompt))
                name = ""
            else:
                segments.append(segment)
                name = text
        return tuple(segments)

    def _headers(self, request: Request, url: SplitResult, kind: BodyKind) -> Members:
        joined: dict[str, tuple[str, str]] = {}
        for name, value in request.headers:
            if _TRANSPORT_HEADER.fullmatch(name.lower()) or _goes_without_saying(name.lower(), value, kind):
                continue
            if not _HEADER_NAME.fullmatch(name) or re.search(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]", value):
                self._notes.append("A header that HTTP does not allow was left out.")
            elif name.lower() in joined:
                joined[name.lower()] = name, f"{joined[name.lower()][1]}, {value.strip()}"
            else:
                joined[name.lower()] = name, value.strip()
        items = [(name, self._header(name, value)) for name, value in joined.values()]
        if url.username and "authorization" not in joined:
            items.append(("Authorization", self._basic(unquote(url.username), unquote(url.password or ""))))
        return Members(tuple(items))

    def _header(self, name: str, value: str) -> Node:
        at = _Position(Place.HEADER).below(name)
        if name.lower() == "referer":
            return self._field(at, re.split(r"[?#]", value)[0])
        scheme = _BEFORE_A_VARIABLE.match(value) or signs.SCHEME.match(value)
        if not scheme:
            return self._field(at, value)
        if name.lower() == "authorization" and (pair := _basic_pair(value)):
            return self._basic(*pair)
        return Text((scheme[0], self._field(at, value[scheme.end() :], is_credential=True)))

    def _basic(self, user: str, password: str) -> Basic:
        at = _Position(Place.HEADER).below("Authorization")
        return Basic(
            self._field(at.below("username"), user, is_credential=True),
            self._field(at.below("password"), password, is_credential=True),
        )

    def _cookies(self, request: Request) -> Members:
        lines = [value for name, value in request.headers if name.lower() == "cookie"]
        pairs = [cookie.strip().partition("=") for line in lines for cookie in line.split(";")]
        cookies = {name: value for name, equals, value in pairs if equals and name and name.isprintable()}
        at = _Position(Place.COOKIE)
        return Members(tuple((name, self._field(at.below(name), value)) for name, value in cookies.items()))

    def _body(self, request: Request) -> tuple[BodyKind, Node]:
        at, body, content_type = _Position(Place.BODY), request.body, request.header("content-type")
        if not body:
            return BodyKind.NONE, Members()
        document = parse_json(body)
        if isinstance(document, dict | list):
            return BodyKind.JSON, self._value(at, document)
        if content_type.lower().startswith("multipart/form-data"):
            return BodyKind.MULTIPART, self._pairs(Place.BODY, self._multipart(content_type, body))
        if ("urlencoded" in content_type.lower() or not content_type) and _FORM.fullmatch(body.strip()):
            return BodyKind.FORM, self._pairs(Place.BODY, parse_qsl(body.strip(), keep_blank_values=True))
        if isinstance(document, str) and "json" in content_type.lower():
            return BodyKind.TEXT, Encoded(self._value(at, document))
        if "json" in content_type.lower() or body.lstrip().startswith('{"'):
            return BodyKind.TEXT, self._text(at, body, Escape.JSON)
        return BodyKind.TEXT, self._text(at, body, Escape.XML if body.lstrip().startswith("<") else Escape.NONE)

    def _multipart(self, content_type: str, body: str) -> list[tuple[str, str]]:
        whole = f"Content-Type: {content_type}\r\n\r\n{body}".encode(errors="replace")
        pairs = []
        for part in email.parser.BytesParser(policy=email.policy.compat32).parsebytes(whole).walk():
            name, data = part.get_param("name", header="content-disposition"), part.get_payload(decode=True)
            if part.get_filename() is not None:
                self._notes.append("The form held a file, which the script does not send.")
            elif isinstance(name, str) and isinstance(data, bytes):
                pairs.append((name, data.decode(errors="replace")))
        return pairs

    def _pairs(self, place: Place, pairs: list[tuple[str, str]]) -> Members:
        return Members(tuple((name, self._value(_Position(place).below(name), value)) for name, value in pairs))

    def _value(self, at: _Position, value: Any) -> Node:
        if isinstance(value, dict):
            named = self._name_of_pair(value)
            return Members(
                tuple(
                    (key, self._value(at.below(key, named.get(key, _name_below(at.name, key))), item))
                    for key, item in value.items()
                )
            )
        if isinstance(value, list):
            found = message_list.read(at.name, value) if self._typed.is_set else None
            return self._messages(at, found) if found else Elements(self._elements(at, value))
        if not isinstance(value, str):
            return self._field(at, value)
        if not self._typed.is_all_of(value) and isinstance(inner := parse_json(value), dict | list):
            return Encoded(self._value(at, inner))
        if at.name == "query" and signs.GRAPHQL.match(value) and not self._typed.is_all_of(value):
            is_only_code = not re.search(r'["#]', value)
            return self._text(at, " ".join(value.split()) if is_only_code else value, Escape.JSON)
        return self._text(at, value, Escape.NONE)

    def _name_of_pair(self, members: dict[str, Any]) -> dict[str, str]:
        """In {"name": "api_key", "value": "…"}, the value goes by the name beside it."""
        if "value" in members:
            for key in ("name", "key"):
                if isinstance(members.get(key), str):
                    return {"value": members[key], key: "name"}
        return {}

    def _elements(self, at: _Position, items: list[Any]) -> tuple[Node, ...]:
        return tuple(self._value(at.below(str(index), at.name), item) for index, item in enumerate(items))

    def _messages(self, at: _Position, found: message_list.History) -> Messages:
        whole = self._field(at, [])
        opening = self._elements(replace(at, name="system"), found.opening)
        steps = ["last", *["reply"] * len(found.closing)]
        closing = [
            self._value(at.below(step, "message"), item) for step, item in zip(steps, found.closing, strict=False)
        ]
        shape = message_list.without(found.shape, self._secrets + self._doubts)
        return Messages(whole, shape, opening, tuple(closing), found.earlier)

    def _text(self, at: _Position, text: str, escape: Escape) -> Node:
        if self._typed.is_all_of(text):
            return self._field(at, text, holds_prompt=True)
        if (scheme := signs.SCHEME.match(text)) and re.fullmatch(r"\S{16,}", text[scheme.end() :]):
            return Text((scheme[0], self._field(at, text[scheme.end() :], is_credential=True)))
        spans = self._spans(at, text, escape)
        is_whole = bool(spans) and spans[0][:2] == (0, len(text))
        if not spans or is_whole or (signs.names_a_credential(at.name) and all(name for _, _, name in spans)):
            return self._field(at, text, is_credential=is_whole and spans[0][2] != _COPY)
        pieces: list[str | Field] = []
        done = 0
        for start, end, name in spans:
            if start >= done:
                value = text[start:end]
                inner = self._field(at.below(name) if name else at, value, holds_prompt=not name, is_inside_text=True)
                is_credential = inner.is_credential or name == _UNNAMED
                pieces += [text[done:start], replace(inner, escape=escape, is_credential=is_credential)]
                done = end
        return Text(tuple(piece for piece in (*pieces, text[done:]) if piece))

    def _spans(self, at: _Position, text: str, escape: Escape) -> list[tuple[int, int, str]]:
        """Return where the prompt (which has no name), credentials and ids stand inside `text`."""
        places = self._typed.places_in(text)[-_MOST_PROMPTS:]
        typed = [span for span in places if _can_hold_text(text, span[0], escape)]
        spans = [(start, end, "") for start, end in (typed if self._typed.is_distinctive else typed[-1:])]
        if signs.is_url(text) and not spans:
            return []
        others = []
        for pattern in _NAMED_VALUES:
            for match in pattern.finditer(text):
                name, last = match[1], match.lastindex or 2
                is_id = signs.names_an_id(name) or signs.UUID.fullmatch(match[last])
                # The text around a prompt, and any GraphQL or XML, is written into the script.
                is_doubtful = (spans or escape is not Escape.NONE) and not secrecy.is_harmless_value(name, match[last])
                if signs.names_a_credential(name) or is_doubtful or (is_id and escape is not Escape.NONE):
                    others.append((*match.span(last), name))
        others += [(*match.span(), _UNNAMED) for match in signs.CREDENTIAL.finditer(text)]
        for secret in self._secrets:
            others += [(*match.span(), _UNNAMED) for match in re.finditer(re.escape(secret), text)]
        for doubt in self._doubts:
            if len(doubt) >= signs.SHORTEST_UNIQUE:
                others += [(*match.span(), _COPY) for match in re.finditer(re.escape(doubt), text)]
        apart = [span for span in others if not any(start < span[1] and span[0] < end for start, end, _ in spans)]
        return sorted(spans + apart, key=lambda span: (span[0], -span[1]))


def _address(url: str) -> SplitResult:
    try:
        return urlsplit(url)
    except ValueError:
        raise Invalid("The request's URL cannot be read. Copy the request again.") from None


def _name_below(parent: str, key: str) -> str:
    """A key such as "id" says little without the one above it."""
    is_bare = key.lower() in ("id", "uuid", "value") or (parent == "system" and key in ("content", "text"))
    return f"{parent}_{key}" if parent and is_bare else key


def _can_hold_text(text: str, start: int, escape: Escape) -> bool:
    """A word of the GraphQL or XML itself is not the prompt."""
    if escape is Escape.JSON:
        return re.sub(r"\\.", "", text[:start]).count('"') % 2 == 1
    if escape is Escape.XML:
        tag = text[:start].rpartition(">")[2]
        return "<" not in tag or tag.count('"') % 2 == 1
    return True


def _goes_without_saying(name: str, value: str, kind: BodyKind) -> bool:
    if name == "accept":
        return value.strip() == "*/*"
    usual = {BodyKind.JSON: "application/json", BodyKind.FORM: "application/x-www-form-urlencoded"}
    is_usual = re.sub(r"; ?charset=utf-8$", "", value.strip().lower()) == usual.get(kind)
    return name == "content-type" and (is_usual or kind is BodyKind.MULTIPART)


def _basic_pair(header: str) -> tuple[str, str] | None:
    scheme, _, encoded = header.partition(" ")
    try:
        user, colon, password = base64.b64decode(encoded.strip(), validate=True).decode().partition(":")
    except ValueError:
        return None
    return (user, password) if colon and scheme.lower() == "basic" else None
