"""JSON values and text, of whatever shape a target sends."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

LF, CR, BOM, RECORD_END = chr(10), chr(13), chr(0xFEFF), chr(0x1E)
OPEN, CLOSE = chr(91), chr(93)
DONE = f"{OPEN}DONE{CLOSE}"
_SPARE_DEPTH = 100  # a value that nearly fills the stack as it is parsed would overflow it when it is written out
_QUOTED = 300
_IN_A_KEY = "".join(map(chr, range(33, 127))).replace('"', "")


def one_of(characters: str) -> str:
    """Return a regular expression's set of characters."""
    return OPEN + characters + CLOSE


_WORD = f"{one_of('A-Z')}?{one_of('a-z')}+|{one_of('A-Z')}+(?!{one_of('a-z')})"


def parse_json(text: str) -> Any:
    """Return the JSON value in `text`, or None if it holds none."""
    try:
        if text.count("{") + text.count(OPEN) > 5 * _SPARE_DEPTH:
            json.loads(OPEN * _SPARE_DEPTH + text + CLOSE * _SPARE_DEPTH)
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def json_object(text: str) -> dict[str, Any]:
    """Return the JSON object in `text`, or an empty one."""
    value = parse_json(text)
    return value if isinstance(value, dict) else {}


def at(value: Any, *path: str | int) -> Any:
    """Return what stands at `path` inside a JSON value, or None."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and str(step).removeprefix("-").isdecimal():
            value = value[int(step)] if -len(value) <= int(step) < len(value) else None
        else:
            return None
    return value


def text_at(value: Any, *path: str | int) -> str:
    found = at(value, *path)
    return found if isinstance(found, str) else ""


def objects_at(value: Any, *path: str | int) -> list[dict[str, Any]]:
    found = at(value, *path)
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def string_leaves(value: Any) -> Iterator[tuple[str, str]]:
    """Yield each string inside a JSON value, with the key that it stands under."""
    pending = [("", value)]
    while pending:
        key, item = pending.pop()
        if isinstance(item, str):
            yield key, item
        elif isinstance(item, dict):
            pending.extend(reversed(item.items()))
        elif isinstance(item, list):
            pending.extend((key, element) for element in reversed(item))


def as_text(value: Any) -> str:
    """Return a string as it is, nothing for null, and any other value as JSON."""
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def fold(name: str) -> str:
    """Names are compared without their letter case and separators."""
    return name.lower().replace("_", "").replace("-", "")


def folded(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {fold(name): value for name, value in fields.items()}


def words_of(*names: str) -> list[str]:
    """Return the same words for messageEnd, message_end and MESSAGE-END."""
    return [word.lower() for name in names for word in re.findall(_WORD, name[:80])]


def paired(text: str) -> str:
    """One emoji can come as two escaped halves in two pieces. This joins them."""
    return text if text.isascii() else text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")


def on_one_line(text: str) -> str:
    return " ".join(text.split())


def quoted(text: str) -> str:
    """Return the start of `text` for a message. It never ends inside a key, since half of one cannot be masked."""
    text = on_one_line(text)
    return text if len(text) <= _QUOTED else text[:_QUOTED].rstrip(_IN_A_KEY).rstrip()


def header(headers: Mapping[str, str], name: str) -> str:
    return next((value for key, value in headers.items() if key.lower() == name), "")


def media_type(headers: Mapping[str, str]) -> str:
    return header(headers, "content-type").partition(";")[0].strip().lower()
