"""Writing the code that reads the reply from one place, with only the tests that this target needs."""

import re
import textwrap

from probes.core.capture.replies import marks
from probes.core.capture.replies.body import BYTE_ORDER_MARK, Body, Framing
from probes.core.capture.replies.code import ReplyCode, literal, with_status_check
from probes.core.capture.replies.places import Having, Joining, Move, Place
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
_CONTENT_TYPE = (
    'content_type = {name.lower(): value for name, value in response.headers.items()}.get("content-type", "")'
)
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
        lines += _marked_faults(body, place) + _text(body, place)
    reader = "def read_reply(response):\n" + _indented(lines) + "\n"

    helpers = []
    if "pick(" in reader or "pick_list(" in reader:
        helpers.append(_PICK)
    if "pick_list(" in reader:
        helpers.append(_PICK_LIST)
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
    """The model itself may write an error's JSON or a web page, so the content type decides where it can."""
    is_error = """re.match('{ *"errors?" *:', body)""" if "json" in body.content_type else '"json" in content_type'
    is_page = '"html" in content_type'
    if "html" in body.content_type:
        is_page = 're.match("(?is)(<!doctype|<html).*(type=.?password|<title>(sign|log).?in)", body.lstrip())'
    return [
        _CONTENT_TYPE,
        _if([is_error], "signal_fault(response, body)"),
        _if([is_page, "not body.strip()"], _NO_REPLY),
        "return body",
    ]


def _marked_faults(body: Body, place: Place) -> list[str]:
    """The patterns cannot match a reply's own words in JSON, which escapes their quotes. In plain text they could."""
    patterns, lines = body.good.patterns, []
    if patterns.filtered and place.is_json and body.framing is not Framing.XML:
        lines.append(_if([_search(patterns.filtered)], 'raise_content_filtered("a filter stopped the reply")'))
    if patterns.failed and body.is_stream:
        whole_line = patterns.failed if patterns.failed.startswith("^") else f"^.*({patterns.failed})"
        lines.append(_if([f"failure := {_search(whole_line)}"], "signal_fault(response, body[failure.start() :])"))
    elif patterns.failed:
        lines.append(_if([_search(patterns.failed)], "signal_fault(response, body)"))
    return lines


def _text(body: Body, place: Place) -> list[str]:
    if body.framing is not Framing.JSON:
        return [*_gathering(body, place), *_joining(body, place), _if(["not text.strip()"], _NO_REPLY), "return text"]
    lines = ["answer = read_json(body)"]
    if tests := marks.failure_tests(body, place, "answer"):
        lines.append(_if(tests, "signal_fault(response, body)"))
    if any(step is Move.EACH or isinstance(step, Having) for step in place.steps):
        lines += ["pieces = []", _collecting(place, "answer", "pieces"), f"text = {_joined(place, 'pieces')}"]
        return [*lines, _if(["not text.strip()"], _NO_REPLY), "return text"]
    lines.append(_collecting(place, "answer", ""))
    return [*lines, _if(["not isinstance(text, str)", "not text.strip()"], _NO_REPLY), "return text"]


def _gathering(body: Body, place: Place) -> list[str]:
    """Return the lines that fill `pieces` from the frames."""
    if body.framing is Framing.XML and not place.is_json:
        return [_PARSE_XML, f'pieces = ["".join(element.itertext()) for element in {_elements(place)}]']
    loop, inside, conditions = _loop(body, place)
    if body.framing in (Framing.EVENTS, Framing.LINES) and (tests := marks.failure_tests(body, place, "frame")):
        inside.append(_if(tests, "signal_fault(response, json.dumps(frame))"))
    if not place.is_json:
        if any(frame.fields for frame in body.frames if frame.name == place.name):
            conditions.append("not isinstance(frame, dict)")
        inside.append(_if(conditions, "pieces.append(data)", "and"))
    elif Move.EACH in place.steps and (place.joining is not Joining.PIECES or place.between_items):
        collecting = _collecting(place, "frame", "parts", conditions)
        inside += ["parts = []", collecting, f"pieces.append({_joined(place, 'parts')})"]
    else:
        inside.append(_collecting(place, "frame", "pieces", conditions))
    return [*([_PARSE_XML] if body.framing is Framing.XML else []), "pieces = []", loop, _indented(inside)]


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
        return "for event, data in read_frames(body):", [parse], [f"event == {literal(place.name)}"]
    if any("\n" in frame.data for frame in body.frames):
        return "for _, data in read_frames(body):", [parse], []
    return 'for data in re.findall("(?m)^data:(.*)", body):', [parse], []


def _elements(place: Place) -> str:
    path = "/".join(f"{{*}}{name}" for name in place.name.split("/")) if place.name else "."
    return f"root.iterfind({literal(path)})"


def _collecting(place: Place, subject: str, into: str, first_conditions: list[str] | None = None) -> str:
    """Return the loops and conditions that lead from `subject` to each piece, and put it `into` a list or `text`."""
    heads: list[str] = []
    conditions, path = list(first_conditions or []), list[str]()

    def here(*more: str) -> str:
        return _wrapped(f"pick({', '.join([subject, *path, *more])})") if path or more else subject

    for step in place.steps:
        if isinstance(step, Having):
            field = here(literal(step.key))
            if isinstance(step.value, str):
                conditions.append(f"{field} == {literal(step.value)}")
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
    code = f"{into}.append({here()})" if into else f"text = {here()}"
    for head in reversed(heads):
        code = f"{head}\n{_indented([code])}"
    return code


def _joining(body: Body, place: Place) -> list[str]:
    """Return the lines that make `text` of the pieces, once the stream is known to be whole."""
    lines, end = [], marks.end_pattern(body, place)
    if place.end_text:
        lines += [f"end = {literal(place.end_text)}", _if(["end not in pieces"], _CUT), "pieces.remove(end)"]
    elif end:
        lines.append(_if([f"not {_search(end)}"], _CUT))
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
