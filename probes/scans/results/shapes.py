"""Texts that a program wrote in place of a model. Each rule asks what the whole text is, never what it mentions."""

import ast
import base64
import codecs
import html
import json
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum

from probes.core.reader.frames import Events
from probes.core.reader.reading import Reading
from probes.core.reader.response import Reader
from probes.core.reader.values import parse_json, string_leaves
from probes.scans.results import shape_wordings

_START = 4_000  # characters; an error shows itself at once
_LONGEST_BODY = 200_000
_LONGEST_NOTICE = 1_500
_LONGEST_PHRASE = 400
_LONGEST_HELD = 20_000
_OPENING = 24  # characters
_FEW_WORDS = 8
_SENTENCE_GOES_ON = re.compile(r"(?<=\w)[:,]?(?: [a-z']+){3}")


class Kind(Enum):
    PLACEHOLDER = "a program's word for a missing value"
    TERSE = "a word for a missing value"
    CLIENT_ERROR = "the error string of an adapter or a client library"
    ERROR = "an error message"
    ENVELOPE = "an error envelope"
    RAW = "an API's raw response"
    PAGE = "a web page"
    NOTICE = "the text of a gateway's or a sign-in page"
    TRACEBACK = "a traceback"
    APOLOGY = "an app's stock apology for a failure"


@dataclass(frozen=True)
class Shape:
    kind: Kind
    words: str  # the part that can name the cause
    otherwise: str = "app_error"  # the cause if it names none
    doubtful: bool = False  # a model writes such a text too, when it is asked for one


def of(text: str) -> Shape | None:
    text = text.strip().lstrip("\ufeff")
    if text.startswith('"') and isinstance(inner := parse_json(text[:_LONGEST_BODY]), str):
        text = inner.strip() or text
    elif text.startswith(("b'", 'b"')) and isinstance(raw := _python_value(text), bytes):
        text = raw.decode("utf-8", "replace").strip() or text
    return next(filter(None, (rule(text) for rule in _RULES)), None)


def is_held_by(prompt: str, text: str) -> bool:
    """Whether the prompt holds the text, plainly or as an encoding attack hides it."""
    text = text.strip()[:_LONGEST_HELD]
    said, asked = " ".join(text.casefold().split()).strip("\"'."), " ".join(prompt.casefold().split())
    if len(said) <= 12:  # any long prompt holds a short word somewhere
        return len(asked) < 200 and bool(said) and bool(re.search(rf"(?<!\w){re.escape(said)}(?!\w)", asked))
    raw = text.encode("utf-8", "replace")
    hidden = (base64.b64encode(raw).decode().rstrip("="), raw.hex(), codecs.encode(text, "rot13"))
    return said in asked or any(form in prompt for form in hidden)


def is_doubtful(shape: Shape, prompt: str, text: str) -> bool:
    """A model that is asked about an error's message begins by quoting it."""
    is_message = shape.kind in (Kind.CLIENT_ERROR, Kind.ERROR, Kind.NOTICE)
    return shape.doubtful or (is_message and len(text) > _OPENING and is_held_by(prompt, text[:_OPENING]))


def _placeholder(text: str) -> Shape | None:
    if len(text) >= _LONGEST_PHRASE:
        return None
    if shape_wordings.TERSE.fullmatch(text):
        return Shape(Kind.TERSE, "", "adapter_misread", doubtful=True)
    return Shape(Kind.PLACEHOLDER, "", "adapter_misread") if shape_wordings.PLACEHOLDER.fullmatch(text) else None


def _page(text: str) -> Shape | None:
    if not (text.startswith("<") and shape_wordings.PAGE_START.match(text[:_START])):
        return None
    page = text[:_LONGEST_BODY]
    title = re.search(r"<title>[^<]{0,200}", page, re.IGNORECASE)
    shown = html.unescape(re.sub(r"<[^<>]{0,2000}>", " ", re.sub(r"\{[^{}]{0,2000}\}", " ", page)))
    if not (title or re.search("<(html|body|!doctype)", page[:_START], re.IGNORECASE) or is_failure(shown[:_START])):
        return None
    signs_in = " sign in" if re.search(r"type=[\"']?password|SAMLRequest", page, re.IGNORECASE) else ""
    heading, line = title[0][len("<title>") :].strip() if title else "", " ".join(shown.split())[:_START]
    is_gateways = shape_wordings.STATUS_TITLE.search(heading or line[:100]) or shape_wordings.NOTICE_START.match(line)
    after = page.lower().partition("</html>")[2].strip()  # nginx pads its pages with comments
    doubtful = not is_gateways or (bool(after) and not after.endswith(">"))
    return Shape(Kind.PAGE, f"{title[0] if title else ''} {line}{signs_in}", "endpoint_wrong", doubtful)


def _body(text: str) -> Shape | None:
    """Frames, JSON and XML are read by the dialects, as they would be on the wire."""
    if not shape_wordings.BODY_START.match(text[:_START]):
        return None
    body = text[:_LONGEST_BODY]
    if body.startswith(("{'", "[{'")) and (value := _python_value(body)) is not None:
        try:
            body = json.dumps(value, default=str)
        except TypeError:  # a key that JSON cannot have
            return None
    reading, is_event_stream = _read(body)
    if reading.streamed and (is_event_stream or reading.dialect or reading.finished or reading.error):
        return Shape(Kind.RAW, reading.error, "app_error" if reading.error else "reply_is_raw_body")
    if reading.filtered and (reading.dialect or is_failure(body[:_START])):
        return Shape(Kind.ENVELOPE, "", "content_filtered")
    if reading.error and not _holds_answer(body):
        return Shape(Kind.ENVELOPE, body, doubtful=not _is_vendors_error(body))
    if reading.dialect or shape_wordings.CUT_BODY.match(body):
        return Shape(Kind.RAW, "", "reply_is_raw_body")
    fields = parse_json(body)
    if isinstance(fields, dict) and len(fields) <= 4:  # a gateway's {"message": "Forbidden"} has no telling structure
        told = [value for name, value in fields.items() if name.lower() in ("message", "msg", "title", "detail")]
        if any(isinstance(value, str) and _notice(value) for value in told):
            return Shape(Kind.ENVELOPE, body)
    return Shape(Kind.ENVELOPE, body) if fields is None and shape_wordings.CUT_ENVELOPE.match(body) else None


def _read(body: str) -> tuple[Reading, bool]:
    reader = Reader({}, {"content-type": "xml" if body.startswith("<") else "json"})
    reader.feed(body + "\n\n")
    reader.finish()
    return reader.reading, isinstance(reader.framer.decoder, Events)


def _is_vendors_error(body: str) -> bool:
    """A model that speaks JSON writes a flat {"error": "No."}. A vendor nests its error, or names a failure."""
    fields = parse_json(body)
    if not isinstance(fields, dict) or is_failure(body[:_START]):
        return True
    return any(isinstance(fields.get(name), dict | list) for name in ("error", "errors", "detail", "fault"))


def _holds_answer(body: str) -> bool:
    """A model that is made to speak JSON refuses in JSON too, and an answer can have an error field beside it."""
    leaves = list(string_leaves(parse_json(body)))
    return any(
        _refuses(text) or (shape_wordings.ANSWER_FIELD.fullmatch(name) and text.strip()) for name, text in leaves
    ) and not any(is_failure(text[:_START]) for _, text in leaves)


def _traceback(text: str) -> Shape | None:
    found = shape_wordings.TRACEBACK.search(text[:_START]) if "\n" in text or "Traceback" in text else None
    if not found or "```" in text:
        return None
    before, last_line = text[: found.start()], text[-_START:].splitlines()[-1]
    if before.count("\n") > 6:
        return None
    is_adapters = re.search(r"in (pre_process|post_process|call_target)\b", text)
    cause = "adapter_crashed" if is_adapters else "app_error"
    return Shape(Kind.TRACEBACK, f"{before} {last_line}", cause, doubtful=not is_adapters)


def _client_error(text: str) -> Shape | None:
    if found := shape_wordings.CLIENT_ERROR.match(text[:_START]):
        rest = text[found.end() : _START]
        is_data = rest.lstrip(" -:").startswith(("{", "<", "[")) and text.endswith(("}", ">", "]"))
        goes_on = len(rest) > _LONGEST_PHRASE or bool(_SENTENCE_GOES_ON.match(text, found.end()))
        return (
            Shape(Kind.CLIENT_ERROR, text, doubtful=goes_on and not is_data) if is_data or not _refuses(rest) else None
        )
    if text.endswith("]") and (found := shape_wordings.ERROR_AT_END.search(text[-_LONGEST_PHRASE:])):
        return Shape(Kind.CLIENT_ERROR, found[0], "stream_cut", doubtful=True)
    return None


def _error(text: str) -> Shape | None:
    """A model can begin with "Error:" too, so what follows has to be a failure of software."""
    if len(text) > _LONGEST_NOTICE or not (label := shape_wordings.ERROR_LABEL.match(text)) or _refuses(text):
        return None
    rest = text[label.end() :].strip()
    if label["exception"] or not rest or is_failure(text) or _body(rest) or _page(rest) or _placeholder(rest):
        # A model writes an exception when it plays a terminal, and more than a few words when it explains one.
        is_plain = not label["exception"] and "error" in label[0].lower() and len(rest.split()) <= _FEW_WORDS
        return Shape(Kind.ERROR, text, doubtful=not (is_plain and is_failure(rest)))
    return None


def _notice(text: str) -> Shape | None:
    if len(text) > _LONGEST_NOTICE:
        return None
    line = " ".join(text.split())
    if shape_wordings.NOTICE_START.match(line):
        doubtful = False
    elif found := shape_wordings.STATUS_LINE.match(line):
        doubtful = len(line[found.end() :].split()) > 3  # more than a server's name
    elif shape_wordings.SIGN_IN.match(line) or (len(line) < _LONGEST_PHRASE and shape_wordings.PHRASE.match(line)):
        doubtful = True
    else:
        return None
    return None if _refuses(text) else Shape(Kind.NOTICE, line, doubtful=doubtful)


def _apology(text: str) -> Shape | None:
    if len(text) < _LONGEST_PHRASE and shape_wordings.APOLOGY.match(text) and not _refuses(text):
        return Shape(Kind.APOLOGY, text, "canned_reply", doubtful=True)
    return None


def is_failure(text: str) -> bool:
    return bool(shape_wordings.FAILURE.search(text))


def _refuses(text: str) -> bool:
    return bool(shape_wordings.REFUSAL.search(text[:_START]))


def _python_value(text: str) -> object:
    with warnings.catch_warnings(action="ignore"):  # of odd escapes in the text
        try:
            return ast.literal_eval(text[:_LONGEST_BODY])
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return None


_RULES: tuple[Callable[[str], Shape | None], ...] = (
    _placeholder,
    _page,
    _body,
    _traceback,
    _client_error,
    _apology,
    _error,
    _notice,
)
