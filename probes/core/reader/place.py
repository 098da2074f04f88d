"""Reading the text from where a script's REPLY says that it is, for a target that speaks no known dialect.

REPLY is data, and each of its keys is optional.

dialect      The dialect that the script holds. With `strict`, the target is known to speak nothing else.
text         Where the text is, if not where the dialect has it: "body", each frame's "data", or a list of steps.
             A step is a key, an index, `...` for every item, or the fields that an object must have.
frame        The name of the frames that hold text. For XML, `element` is the path of the elements that do.
between      What stands between the items of one frame.
join         How the frames make one text: "pieces", "bubbles", "growing" or "repeated". Else each response shows it.
end          The last frame: its `frame` name, its `data`, or the steps to a `field` that is set.
end_text     A last piece of text that only marks the end.
usual        Fields that have these values unless the request failed.
keeps_space  The server writes no space after "data:", so that one which stands there is text.
skips_json   Among frames of plain text, an object is none of it.
label        The media type of a "body" that is a reply. With it, the body is text even if it looks like frames.
ignores_marks  Good replies too have the status 202, or parents that say "blocked", "pending", "thinking" or the like.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from probes.core.reader.frames import Frame
from probes.core.reader.general import sure_failure_in
from probes.core.reader.reading import Reading
from probes.core.reader.values import DONE, LF, at, fold, folded, paired, parse_json, quoted, text_at

Reply = Mapping[str, Any]
PIECES = "pieces"
BUBBLES = "bubbles"  # each frame is a message of its own
GROWING = "growing"  # each frame holds the text so far
REPEATED = "repeated"  # pieces, and then their whole text once more
_DEEPEST_ELEMENT = 16
_BLOCKED = {"blocked", "contentfilter", "contentfiltered"}
_NOT_READY = {"queued", "pending", "starting", "running", "processing", "inprogress"}


class Place:
    def __init__(self, reply: Reply) -> None:
        self._reply = reply
        self._pieces: list[str] = []
        self.has_ended = self.has_text = False

    @property
    def text(self) -> str:
        pieces = self._pieces[:-1] if self._pieces[-1:] == [self._reply.get("end_text")] else self._pieces
        how = self._reply.get("join") or joining_of(pieces)
        return joined(pieces, PIECES if how == REPEATED and self.is_cut else how)

    @property
    def is_cut(self) -> bool:
        if "end_text" in self._reply:
            return self._pieces[-1:] != [self._reply["end_text"]]
        if "end" in self._reply:
            return not self.has_ended
        return self._reply.get("join") == REPEATED and not _is_repeated(self._pieces)

    def read(self, frame: Frame, reading: Reading, is_fault: bool) -> None:
        reply = self._reply
        ends = "end" in reply and is_end(frame, reply["end"])
        is_usual_end = (
            reading.finished and self._pieces and "end_text" not in reply and (frame.fields or frame.data == DONE)
        )
        only_ends = reply["text"] == "data" and (ends or is_usual_end)
        if any(frame.fields.get(name) not in (None, value) for name, value in reply.get("usual", {}).items()):
            reading.fail(frame.data)
        elif not (is_fault or only_ends) and reply.get("frame", frame.name) == frame.name:
            for part in self._elements_in(frame, reading) if "element" in reply else [frame]:
                self.add(self._text_in(part, reading), reading)
        self.has_ended |= ends

    def add(self, text: str, reading: Reading) -> None:
        if text:
            self._pieces.append(text)
            self.has_text |= not text.isspace()
        if text.strip() and text != self._reply.get("end_text") and reading.streamed and not reading.dialect:
            reading.error_is_doubtful = True  # if there was one, since the text went on after it

    def _text_in(self, frame: Frame, reading: Reading) -> str:
        steps = self._reply["text"]
        if isinstance(steps, str):
            is_data = steps == "data" and (reading.streamed or "element" in self._reply)  # and no body in its stead
            return frame.data if is_data and not (frame.fields and self._reply.get("skips_json")) else ""
        found = [(text, parents) for text, parents in follow(frame.value, steps) if text and isinstance(text, str)]
        found = [(text, parents) for text, parents in found if not (parents and is_special(parents[-1]))]
        texts = [text for text, parents in found if not any(self._disowns(it, frame, reading) for it in parents)]
        return str(self._reply.get("between", "")).join(texts)

    def _elements_in(self, frame: Frame, reading: Reading) -> list[Frame]:
        path, found = self._reply["element"], list(elements(frame.data))
        others = [(*it.name.rpartition("/"), it.data.strip()) for it in found if it.name != path]
        beside = {name: text for parent, slash, name, text in others if path.startswith(parent + slash)}
        return [] if self._disowns(beside, frame, reading) else [it for it in found if it.name == path]

    def _disowns(self, parent: Any, frame: Frame, reading: Reading) -> bool:
        """Note whether the text is said to be no reply. Only its parents count: a citation can have the same fields."""
        if self._reply.get("ignores_marks") or not isinstance(parent, dict):
            return False
        fields = folded(parent)
        kind, status, role = (fold(text_at(fields, name)) for name in ("type", "status", "role"))
        if fields.get("blocked") is True or fields.get("filtered") is True or {kind, status} & _BLOCKED:
            reading.block(f"The response says that it was blocked: {quoted(frame.data)}")
        elif parent is not frame.value and (error := sure_failure_in(parent)):
            reading.fail(error)
        elif status in _NOT_READY and not reading.streamed:
            reading.is_receipt = True
        else:
            return role == "user" or kind in ("thinking", "reasoning")
        return True


def follow(start: Any, steps: Sequence[Any]) -> list[tuple[Any, tuple[Any, ...]]]:
    """Return each value that the steps lead to, with the values on its way. A step leads into JSON in a string too."""
    found: list[tuple[Any, tuple[Any, ...]]] = [(start, ())]
    for step in steps:
        found = [(parse_json(value) if isinstance(value, str) else value, way) for value, way in found]
        if step is ...:
            found = [(item, way) for value, way in found if isinstance(value, list) for item in value]
        elif isinstance(step, dict):
            found = [(value, way) for value, way in found if has_fields(value, step)]
        else:
            found = [(at(value, step), (*way, value)) for value, way in found]
    return found


def has_fields(value: Any, wanted: Mapping[str, str | bool]) -> bool:
    """True and False stand for a flag that is set, and one that is not. Dots in a name lead inside."""
    for name, expected in wanted.items():
        field = at(value, *name.split("."))
        if bool(field) != expected if isinstance(expected, bool) else str(field).lower() != expected.lower():
            return False
    return isinstance(value, dict)


def is_special(token: Any) -> bool:
    """A model server marks so the tokens that only steer the model, such as the one that ends its text."""
    return isinstance(token, dict) and token.get("special") is True


def is_end(frame: Frame, end: Mapping[str, Any]) -> bool:
    if "field" in end:
        return any(value for value, _ in follow(frame.value, end["field"]))
    return frame.name == end.get("frame") or frame.data.strip() == end.get("data")


def joining_of(pieces: Sequence[str]) -> str:
    if len(pieces) < 2:
        return PIECES
    # A server may mend the end of the text so far, as when it closes a Markdown span.
    changes = [(earlier.rstrip(), later) for earlier, later in itertools.pairwise(pieces) if earlier != later]
    grown = sum(later.startswith(earlier) for earlier, later in changes if earlier)
    # The same piece again shows nothing, since a model can repeat a word for ever.
    is_growing = grown > len(changes) * 0.7 if changes else pieces[0] == pieces[0].strip()
    if is_growing and (len(pieces[-1]) > len(pieces[0]) or " " in pieces[-1].strip()):
        return GROWING
    if len(pieces) > 2 and _is_repeated(pieces):
        return REPEATED
    are_sentences = all(text == text.strip() and " " in text and text.endswith((".", "!", "?")) for text in pieces)
    return BUBBLES if are_sentences else PIECES


def joined(pieces: Sequence[str], how: str) -> str:
    return paired((LF + LF if how == BUBBLES else "").join(pieces[-1:] if how in (GROWING, REPEATED) else pieces))


def xml_root(text: str) -> Any:
    """Return None unless `text` is whole XML. Entities are refused, since they can grow without bound."""
    from xml.etree import ElementTree  # slow to import, and seldom needed

    try:
        return None if "<!ENTITY" in text else ElementTree.fromstring(text.strip())
    except (ElementTree.ParseError, ValueError):
        return None


def elements(text: str) -> Iterator[Frame]:
    """Yield each element that has text as a frame, which is named by its path."""
    root = xml_root(text)
    pending: list[tuple[Any, tuple[str, ...]]] = [] if root is None else [(root, ())]
    while pending:
        element, path = pending.pop()
        if (element.text or "").strip():
            yield Frame("/".join(path), "".join(element.itertext()))
        elif len(path) < _DEEPEST_ELEMENT:
            pending += [(child, (*path, child.tag.rpartition("}")[2])) for child in reversed(element)]


def _is_repeated(pieces: Sequence[str]) -> bool:
    return len(pieces) > 1 and pieces[-1].strip() == paired("".join(pieces[:-1])).strip()
