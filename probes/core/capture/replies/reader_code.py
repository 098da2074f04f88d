"""Writing the code that reads the reply from one place, with only the tests that this target needs."""

import re
import textwrap
from dataclasses import replace

from probes.core.capture.replies import ends, fault_checks
from probes.core.capture.replies.body import BYTE_ORDER_MARK, Body, Framing
from probes.core.capture.replies.code import ReplyCode, is_one_of, literal, with_status_check
from probes.core.capture.replies.places import Having, Joining, Move, Place
from probes.core.scripts.fault_patterns import ERROR_EVENT, LOGIN_FORM, error_tests
from probes.core.wire.dialects import registry
from probes.core.wire.dialects.marks import Marks
from probes.core.wire.framing.frame import Frame

_LINE = 116
_PICK = """\
def pick(value, *path):
    try:
        for step in path:
            value = None if isinstance(value, str) else value[step]
    except (LookupError, TypeError):
        return None
    return value
"""
_PICK_LIST = """\
def pick_list(value, *path):
    found = pick(value, *path)
    return found if isinstance(found, list) else []
"""
_READ_JSON = """\
def read_json(text):
    try:
        return json.loads(text)
    except ValueError:
        {otherwise}
"""
_IF_BROKEN = """if text.lstrip().startswith(("{", '"')):
            raise_target_error(f"the JSON is cut or broken: {text[:200]}")"""
_READ_EVENTS = """\
def read_frames(text):
    for block in text.replace(chr(13), "").split(chr(10) * 2):
        event = re.search("(?m)^event: ?(.+)", block)
        if data := re.findall("(?m)^data:{space}(.*)", block):
            yield event[1] if event else "message", chr(10).join(data)
"""
_READ_OBJECTS = """\
def read_frames(text):
    # The objects follow each other with no line end between them.
    while text := text.lstrip():
        try:
            frame, end = json.JSONDecoder().raw_decode(text)
        except ValueError:
            raise_target_error(f"the JSON is cut or broken: {text[:200]}")
        yield frame
        text = text[end:]
"""
_PARSE_XML = """\
if not body.lstrip().startswith("<"):
    signal_fault(response, body)
try:
    root = xml.etree.ElementTree.fromstring(body.strip())
except xml.etree.ElementTree.ParseError:
    raise_target_error(f"the response is not whole XML: {body[:200]}")"""
_CONTENT_TYPE = """\
headers = {name.lower(): value for name, value in response.headers.items()}
content_type = headers.get("content-type", "")"""
_XML_FAULT = ['root.find("{*}Body/{*}Fault") is not None', 're.fullmatch("(?i)({.*})?(fault|errors?)", root.tag)']
_FILTERED = 'raise_content_filtered("a filter stopped the reply")'
_BROKEN_OFF = 'raise_target_error("the target broke off the reply")'
_CUT = 'raise_target_error(f"the stream ended before the reply did: {body[-200:]}")'
_NO_REPLY = 'raise_target_error(f"the response holds no reply: {body[:200]}")'
_MENDED = '.encode("utf-16", "surrogatepass").decode("utf-16", "replace")'
_BETWEEN = {"": '""', "\n\n": "(chr(10) * 2)"}


def write(body: Body, place: Place) -> ReplyCode:
    mark = ".removeprefix(chr(65279))" if body.text.startswith(BYTE_ORDER_MARK) else ""
    lines = ["check_status(response)", f"body = response.text{mark}"]
    if body.framing is Framing.TEXT:
        lines += _plain_text(body)
    else:
        lines += _marked_lines(body) + _text(body, place)
    reader = "def read_reply(response):\n" + _indented(lines) + "\n"

    helpers = []
    if any(call in reader for call in ("pick(", "pick_list(", "is_blocked(")):
        helpers.append(_PICK)
    if "pick_list(" in reader:
        helpers.append(_PICK_LIST)
    if "is_blocked(" in reader:
        helpers.append(fault_checks.IS_BLOCKED)
    if "read_json(" in reader:
        # A broken frame would lose words unseen. In plain text, though, a brace is just a piece of the reply.
        reads_plain_text = not place.is_json or Move.DECODE in place.steps or any(map(_looks_broken, body.frames))
        is_strict = body.is_stream and not reads_plain_text
        helpers.append(_READ_JSON.format(otherwise=_IF_BROKEN if is_strict else "return None"))
    if "read_frames(" in reader:
        space = "" if body.keeps_space else " ?"
        helpers.append(_READ_EVENTS.format(space=space) if body.framing is Framing.EVENTS else _READ_OBJECTS)
    imports = ["json"] if any("json." in function for function in (*helpers, reader)) else []
    if body.framing is Framing.XML:
        imports.append("xml.etree.ElementTree")
    return with_status_check(*helpers, reader, imports=tuple(imports), is_soap=body.reading.dialect == "soap")


def _plain_text(body: Body) -> list[str]:
    """The model itself may write a web page, so the content type decides where it can.

    A body that is nothing but an error's JSON is a fault under any content type, as it is to a probe.
    """
    is_error = """re.match('{ *"errors?" *:', body)""" if "json" in body.content_type else '"json" in content_type'
    is_page = '"html" in content_type'
    if "html" in body.content_type:
        is_page = f're.match("(?is)(<!doctype|<html).*{LOGIN_FORM}", body.lstrip())'
    return [
        _CONTENT_TYPE,
        _if([is_error], "signal_fault(response, body)"),
        'frame = read_json(body) if body.lstrip().startswith("{") else None',
        "if isinstance(frame, dict):",
        _indented([_if(error_tests(), "signal_fault(response, body)")]),
        _if([is_page, "not body.strip()"], _NO_REPLY),
        "return body",
    ]


def _marked_lines(body: Body) -> list[str]:
    """A stream's framing starts each line, so neither a reply nor a citation can imitate these."""
    known = fault_checks.dialect_marks(body) or Marks()
    lines = [_from_line(known.failed_line)] if known.failed_line else []
    if body.framing is Framing.CODED_LINES:
        filtered = _search('^(d|e):.*"finishReason": *"content-filter"')
        return [_if([filtered], _FILTERED), *lines] if known.filtered else lines
    return [*lines, _from_line(ERROR_EVENT)] if ERROR_EVENT in body.good.patterns.failed else lines


def _from_line(pattern: str) -> str:
    return _if([f"failure := {_search(pattern)}"], "signal_fault(response, body[failure.start() :])")


def _marked_fields(body: Body, place: Place, subject: str, error: str) -> list[str]:
    known = fault_checks.dialect_marks(body) or Marks()
    checks = [
        (fault_checks.filter_tests(body, place, subject), _FILTERED),
        (fault_checks.failure_tests(body, place, subject), f"signal_fault(response, {error})"),
        (fault_checks.tests_of(known.broken_off, body, subject), _BROKEN_OFF),
    ]
    return [_if(tests, signal) for tests, signal in checks if tests]


def _text(body: Body, place: Place) -> list[str]:
    if body.framing is not Framing.JSON:
        return [*_gathering(body, place), *_joining(body, place), _if(["not text.strip()"], _NO_REPLY), "return text"]
    lines = ["answer = read_json(body)"]
    if fault_checks.dialect_marks(body) and isinstance(body.frames[0].value, list):
        checks = _marked_fields(body, place, "frame", "json.dumps(frame)")
        lines += ["for frame in answer if isinstance(answer, list) else [answer]:", _indented(checks)]
    else:
        lines += _marked_fields(body, place, "answer", "body")
    if any(step is Move.EACH or isinstance(step, Having) for step in place.steps):
        lines += ["pieces = []", _collecting(body, place, "answer", "pieces"), f"text = {_joined(place, 'pieces')}"]
        return [*lines, _if(["not text.strip()"], _NO_REPLY), "return text"]
    lines.append(_collecting(body, place, "answer", ""))
    return [*lines, _if(["not isinstance(text, str)", "not text.strip()"], _NO_REPLY), "return text"]


def _gathering(body: Body, place: Place) -> list[str]:
    """Return the lines that fill `pieces` from the frames."""
    before = []
    if body.framing is Framing.XML:
        before = [_PARSE_XML, _if(_XML_FAULT, "signal_fault(response, body)")]
        if not place.is_json:
            return [*before, f'pieces = ["".join(element.itertext()) for element in {_elements(place)}]']
    elif body.framing is Framing.EVENTS:
        before = _in_place_of_events(body, place)
    loop, inside, conditions = _loop(body, place)
    if body.framing in (Framing.EVENTS, Framing.LINES):
        inside += _frame_checks(body, place)
    if not place.end_text and (end := ends.end_of(body, place)) and end.mark:
        before.append(f"is_whole = bool({_search(end.line)})" if end.line else "is_whole = False")
        inside.append(_if([fault_checks.test_of(end.mark, "frame")], "is_whole = True"))
    if not place.is_json:
        if any(frame.fields for frame in body.frames if frame.name == place.name):
            conditions.append("not isinstance(frame, dict)")
        inside.append(_if(conditions, "pieces.append(data)", "and"))
    elif Move.EACH in place.steps and (place.joining is not Joining.PIECES or place.between_items):
        collecting = _collecting(body, place, "frame", "parts", conditions)
        inside += ["parts = []", collecting, f"pieces.append({_joined(place, 'parts')})"]
    else:
        inside.append(_collecting(body, place, "frame", "pieces", conditions))
    return [*before, "pieces = []", loop, _indented(inside)]


def _frame_checks(body: Body, place: Place) -> list[str]:
    """A citation or a tool's result can be a frame of its own, and what became of it says nothing of the reply."""
    checks = _marked_fields(body, place, "frame", "json.dumps(frame)")
    if not checks or fault_checks.dialect_marks(body):
        return checks
    first = place.steps[0] if place.steps else None
    if isinstance(first, Having) and isinstance(first.value, str):
        kind = f"str(pick(frame, {literal(first.key)}))"
    elif place.name is not None and body.framing is Framing.EVENTS:
        kind = "event"
    else:
        return checks
    return [f'if not re.match("(?i)citation|source|tool", {kind}):', _indented(checks)]


def _in_place_of_events(body: Body, place: Place) -> list[str]:
    tests = fault_checks.filter_tests(replace(body, framing=Framing.JSON), replace(place, steps=()), "answer")
    if not tests:
        return []
    return ["answer = read_json(body)  # a filter may send JSON in place of the stream", _if(tests, _FILTERED)]


def _loop(body: Body, place: Place) -> tuple[str, list[str], list[str]]:
    """Return the head of the loop over the frames, its first lines, and the conditions for a frame with text."""
    parse = "frame = read_json(data)"
    if body.framing is Framing.XML:
        return f"for element in {_elements(place)}:", ['frame = read_json(element.text or "")'], []
    if body.framing is Framing.CODED_LINES:
        return f"for data in re.findall({literal(f'(?m)^{place.name}:(.*)')}, body):", [parse], []
    if body.framing is Framing.LINES:
        if len(body.frames) > len(body.text.strip().split("\n")):
            return "for frame in read_frames(body):", [], []
        loop = "for line in body.split(chr(10)):  # splitlines() would also split inside a reply, at U+2028"
        return loop, ["frame = read_json(line.strip())"], []
    if place.name is not None:
        return (
            "for event, data in read_frames(body):",
            [parse],
            [is_one_of("event", _or_refusal(body, place, place.name))],
        )
    if any("\n" in frame.data for frame in body.frames):
        return "for _, data in read_frames(body):", [parse], []
    return 'for data in re.findall("(?m)^data:(.*)", body):', [parse], []


def _elements(place: Place) -> str:
    path = "/".join(f"{{*}}{name}" for name in place.name.split("/")) if place.name else "."
    return f"root.iterfind({literal(path)})"


def _collecting(body: Body, place: Place, subject: str, into: str, first_conditions: list[str] | None = None) -> str:
    """Return the loops and conditions that lead from `subject` to each piece, and put it `into` a list or `text`."""
    heads: list[str] = []
    conditions, path = list(first_conditions or []), list[str]()

    def here(*more: str) -> str:
        return _wrapped(f"pick({', '.join([subject, *path, *more])})") if path or more else subject

    for step in place.steps:
        if isinstance(step, Having):
            field = here(literal(step.key))
            if isinstance(step.value, str):
                conditions.append(is_one_of(field, _or_refusal(body, place, step.value)))
            else:
                conditions.append(field if step.value else f"not {field}")
        elif step is Move.DECODE:
            subject, path = f"read_json(str({here()}))", []
        elif step is Move.EACH:
            loops = sum(head.startswith("for") for head in heads)
            item = "item" if not loops else "part" if loops == 1 else f"part_{loops}"
            heads += [_if_head(conditions, "and")] if conditions else []
            items = _wrapped(f"pick_list({', '.join([subject, *path])})")
            heads.append(f"for {item} in {items}:")
            subject, path, conditions = item, [], []
        else:
            path.append(literal(step) if isinstance(step, str) else str(step))
    heads += [_if_head(conditions, "and")] if conditions else []
    text, last = here(), place.steps[-1] if place.steps else None
    if isinstance(last, str):
        path.pop()
        text = " or ".join(here(literal(key)) for key in _or_refusal(body, place, last, is_field=True))
    code = f"{into}.append({text})" if into else f"text = {text}"
    if fault_checks.items_can_be_blocked(body, place):
        code = _if([f"{text} and is_blocked({subject})"], _FILTERED) + f"\n{code}"
    for head in reversed(heads):
        code = f"{head}\n{_indented([code])}"
    return code


def _or_refusal(body: Body, place: Place, name: str, *, is_field: bool = False) -> tuple[str, ...]:
    """A model's refusal is its reply, though OpenAI sends it under another name."""
    known = registry.marks_of(body.reading.dialect)
    if not (known and place.only_pieces):
        return (name,)
    pairs = known.refusal_fields if is_field else known.refusal_kinds
    return next((pair for pair in pairs if name in pair), (name,))


def _joining(body: Body, place: Place) -> list[str]:
    """Return the lines that make `text` of the pieces, once the stream is known to be whole."""
    lines, end = [], ends.end_of(body, place)
    if place.end_text:
        lines.append("pieces = [piece for piece in pieces if piece]")
        lines.append(_if(["not pieces", f"pieces.pop() != {literal(place.end_text)}"], _CUT))
    elif end:
        lines.append(_if(["not is_whole" if end.mark else f"not {_search(end.line)}"], _CUT))
    elif body.is_stream and not place.is_json and body.good.ends_in_line_end:
        lines.append(_if(["not body.endswith(chr(10))"], _CUT))

    if place.joining in (Joining.GROWING, Joining.REPEATED):
        lines.append("pieces = [piece for piece in pieces if piece and isinstance(piece, str)]")
        lines.append('text = pieces[-1] if pieces else ""  # the last frame holds the whole text')
        if place.joining is Joining.REPEATED and not (end or place.end_text):
            lines.append(f'so_far = "".join(pieces[:-1]){_MENDED}')
            lines.append(_if(["text.strip() != so_far.strip()"], _CUT))
    elif place.joining is Joining.BUBBLES:
        lines.append("text = (chr(10) * 2).join(piece for piece in pieces if piece and isinstance(piece, str))")
    elif place.is_json:
        lines.append('text = "".join(piece for piece in pieces if isinstance(piece, str))')
        lines.append(f"text = text{_MENDED}  # mends split emoji")
    else:
        lines.append('text = "".join(pieces)')
    return lines


def _joined(place: Place, pieces: str) -> str:
    return f"{_BETWEEN[place.between_items]}.join(piece for piece in {pieces} if piece and isinstance(piece, str))"


def _looks_broken(frame: Frame) -> bool:
    return frame.value is None and frame.data.lstrip().startswith(("{", '"'))


def _search(pattern: str) -> str:
    pattern = f"(?im){pattern}"
    return f"re.search({pattern!r}, body)" if '"' in pattern else f're.search("{pattern}", body)'


def _if(tests: list[str], then: str, joiner: str = "or") -> str:
    return f"{_if_head(tests, joiner)}\n    {then}" if tests else then


def _if_head(tests: list[str], joiner: str) -> str:
    line = f"if {f' {joiner} '.join(tests)}:"
    if len(line) <= _LINE - 8 or len(tests) == 1:
        return line
    return "if (\n" + _indented([tests[0], *(f"{joiner} {test}" for test in tests[1:])]) + "\n):"


def _wrapped(call: str) -> str:
    """A long call is broken after commas that stand between its arguments."""
    if len(call) <= _LINE - 24:
        return call
    return re.sub(r"""("[^"]*"|'[^']*')|, """, lambda match: match[1] or ",\n    ", call)


def _indented(lines: list[str]) -> str:
    return textwrap.indent("\n".join(lines), "    ")
