"""Finding the place in an earlier answer where a request's value came from."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any
from urllib.parse import unquote

from probes.core.capture.formats.captured import Request, Response
from probes.core.capture.request import signs
from probes.core.reader.values import parse_json

Path = tuple[str | int, ...]

_DEEPEST = 12
_OUTER_LINES = 1_000
_JSON_LINE = re.compile(r"^(?:data:)?[ \t\r]*+([{\[].*)", re.MULTILINE)
_LABEL_IN_PAGE = re.compile(
    r"(?:\w+=[\"']|[\"'])?[\w-]*(?:csrf|xsrf|token|nonce|session|conversation|key)[\w\"' =:-]{1,50}$", re.IGNORECASE
)


class Origin(StrEnum):
    JSON = "json"  # the whole body, or a frame of a stream
    HEADER = "header"
    COOKIE = "cookie"
    PAGE = "page"
    TEXT = "text"


@dataclass(frozen=True)
class Supply:
    origin: Origin
    name: str = ""  # of the header, cookie or last key; in a page, the text before the value
    path: Path = ()
    prefix: str = ""  # stands before the value in the answer, such as "Bearer "
    end: str = ""  # in a page, the character after the value
    piece: int | None = None  # the answer has a URL, and the value is this piece of it, counted from its end
    is_quoted: bool = False  # the answer has it URL-encoded
    answer: Response = field(default=Response(0), repr=False, compare=False)


def find(value: str, response: Response | None) -> Supply | None:
    if response is None or response.status >= 400 or not value:
        return None
    # JSON may spell a slash or a plus sign with an escape, so only the plain runs are looked for first.
    if all(run in response.body for run in re.split(r"[^A-Za-z0-9_-]+", value)):
        for path, leaf in leaves(response):
            if (prefix := _prefix(str(leaf), value)) is not None:
                name = next((step for step in reversed(path) if isinstance(step, str)), "")
                return Supply(Origin.JSON, name, path, prefix, answer=response)
    for name, line in cookies(response):
        cookie = line.partition(";")[0].partition("=")[2].strip()
        if value in (cookie, unquote(cookie)):
            return Supply(Origin.COOKIE, name, is_quoted=value != cookie, answer=response)
    for name, text in response.headers:
        if (prefix := _prefix(text, value)) is not None:
            return Supply(Origin.HEADER, name.lower(), prefix=prefix, answer=response)
    if response.body.strip().strip('"') == value:
        return Supply(Origin.TEXT, answer=response)
    return _in_page(value, response) if "html" in response.header("content-type").lower() else None


def pieces_of(url: str) -> list[str]:
    """Split it as the script's `url_piece` does."""
    return re.split("[/?=&]", url)


def was_sent(value: str, request: Request) -> bool:
    texts = [request.url, request.body, *(text for name, text in request.headers if name.lower() != "referer")]
    whole = re.compile(rf"(?<![A-Za-z0-9]){re.escape(value)}(?![A-Za-z0-9])")
    return any(whole.search(text) or ("%" in text and whole.search(unquote(text))) for text in texts)


def cookies(response: Response) -> list[tuple[str, str]]:
    """Return each cookie's name with its whole Set-Cookie line."""
    lines = [line for name, text in response.headers if name.lower() == "set-cookie" for line in text.split("\n")]
    return [(line.partition("=")[0].strip(), line) for line in lines]


def leaves(response: Response) -> Iterator[tuple[Path, str | int | float]]:
    """Read the answer as the script's `find_value` does."""
    if isinstance(whole := parse_json(response.body.removeprefix("data:")), dict | list):
        yield from leaves_of(whole)
    else:
        for line in _JSON_LINE.finditer(response.body):
            yield from leaves_of(parse_json(line[1]))


def outer_leaves(response: Response) -> Iterator[tuple[Path, str | int | float]]:
    """Like `leaves`, without the middle of a long stream, where there is only more of the reply."""
    lines = _JSON_LINE.findall(response.body)
    if len(lines) > 2 * _OUTER_LINES and parse_json(response.body) is None:
        return leaves(replace(response, body="\n".join(lines[:_OUTER_LINES] + lines[-_OUTER_LINES:])))
    return leaves(response)


def leaves_of(value: Any, path: Path = ()) -> Iterator[tuple[Path, str | int | float]]:
    if isinstance(value, dict | list):
        if len(path) < _DEEPEST:
            for step, item in value.items() if isinstance(value, dict) else enumerate(value):
                yield from leaves_of(item, (*path, step))
    elif value is not None and not isinstance(value, bool):
        yield path, value


def _prefix(text: str, value: str) -> str | None:
    if text == value:
        return ""
    scheme = signs.SCHEME.match(text)
    return scheme[0] if scheme and text[scheme.end() :] == value else None


def _in_page(value: str, response: Response) -> Supply | None:
    before, found, after = response.body.partition(value)
    label = _LABEL_IN_PAGE.search(before[-100:])
    if not found or not label or after[:1] not in ('"', "'") or before.count(label[0]) > 1:
        return None
    return Supply(Origin.PAGE, label[0], end=after[0], answer=response)
