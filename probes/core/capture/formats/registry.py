"""Recognising which format a capture is in, and handing it to its reader."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from probes.core.capture.formats import (
    burp,
    captured,
    curl,
    garak,
    har,
    powershell,
    promptfoo,
    raw_http,
    scanner_config,
)
from probes.core.capture.formats.captured import Capture
from probes.core.config import limits
from probes.core.errors import Invalid

_HEAD = 256 * limits.KB  # how far into the text a capture may start
_FETCH = re.compile(r"""^[ \t]*+(?:(?:const|let|var) \w++ = )?(?:await )?fetch\(\s*+["'`]""", re.MULTILINE)
_FENCE = re.compile(r"^```\w*+[ \t]*+(?=\r?$)", re.MULTILINE)
_HOW = "In the browser's network tab, right-click the request and choose Copy as cURL, or export a HAR."


@dataclass(frozen=True)
class Format:
    name: str
    start: Callable[[str], int | None]  # where a capture in this format starts, if the text holds one
    read: Callable[[str], Capture]
    most_bytes: int
    offered_as: str = ""  # among the formats that a refusal lists


def _at(pattern: re.Pattern[str]) -> Callable[[str], int | None]:
    return partial(captured.start_of, pattern)


def _refuse_fetch(_: str) -> Capture:
    raise Invalid(f'This is what "Copy as fetch" gives, which can leave out cookies and is not read here. {_HOW}')


HAR = Format("A HAR", _at(har.START), har.read, limits.CAPTURE_BYTES, "a HAR")
CURL = Format("curl commands", curl.start, curl.read, limits.COMMAND_BYTES, "a curl command")
POWERSHELL = Format("PowerShell", _at(powershell.START), powershell.read, limits.COMMAND_BYTES, "a PowerShell command")
RAW_HTTP = Format("Raw HTTP", _at(raw_http.START), raw_http.read, limits.COMMAND_BYTES, "a raw HTTP request")
BURP = Format("Burp's file", _at(burp.START), burp.read, limits.CAPTURE_BYTES, "Burp's saved items")
GARAK = Format("garak's config", garak.start, garak.read, scanner_config.MOST_BYTES, "garak's REST config")
PROMPTFOO = Format(
    "promptfoo's config", promptfoo.start, promptfoo.read, scanner_config.MOST_BYTES, "promptfoo's config"
)
_FORMATS = (
    GARAK,
    PROMPTFOO,
    HAR,
    BURP,
    CURL,
    POWERSHELL,
    RAW_HTTP,
    Format("fetch", _at(_FETCH), _refuse_fetch, limits.CAPTURE_BYTES),
)


def read(text: str) -> Capture:
    size = len(text) if len(text) > limits.CAPTURE_BYTES else len(text.encode("utf-8", "surrogatepass"))
    if size > limits.CAPTURE_BYTES:
        most = limits.CAPTURE_BYTES // limits.MB
        raise Invalid(f"A capture may have {most} MB at most. Clear the network tab and record one chat.")
    text = text.removeprefix("\ufeff")
    if not text or text.isspace():
        raise Invalid(f"The capture is empty. {_HOW}")
    if "\0" in text[:10]:
        raise Invalid("The capture is not UTF-8 text. If it was saved as UTF-16 or Unicode, save it as UTF-8.")
    if "\n" not in text:
        text = text.replace("\r", "\n")
    if not (found := format_of(text)):
        *others, last = sorted((row.offered_as for row in _FORMATS if row.offered_as), key=str.lower)
        raise Invalid(f"This is not {', '.join(others)} or {last}. {_HOW}")
    if size > found.most_bytes:
        raise Invalid(f"{found.name} may have {found.most_bytes // limits.MB} MB at most. Paste only what matters.")
    return found.read(text if found is HAR else _unwrapped(captured.well_formed(text)))


def format_of(text: str) -> Format | None:
    """The format that starts first wins, since a request's body may quote any other."""
    head = text[:_HEAD].replace("\xa0", " ")
    starts = {at: row for row in reversed(_FORMATS) if (at := row.start(head)) is not None}
    return starts[min(starts)] if starts else None


def _unwrapped(text: str) -> str:
    """Take off what a chat program or a wiki adds: the fence around code, and spaces that do not break."""
    if " " not in text:
        text = text.replace("\xa0", " ")
    fences = list(_FENCE.finditer(text))
    if len(fences) > 1 and not text[fences[-1].end() :].strip() and not format_of(text[: fences[0].start()]):
        return _FENCE.sub("", text)
    return text
