"""A place in a response where text stands, and how its pieces make one text."""

import itertools
import re
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

BETWEEN_BUBBLES = "\n\n"
_END_WORD = r"(done|end|eos|eof|complete|completed|finish|finished|endoftext|end.of.\w+|stream.(end|done))"
_END_TEXT = re.compile(rf"(?i:[\[<_]+[|/]?{_END_WORD}\|?[\]>_]+)|(?=[A-Z_]+$)(?i:{_END_WORD})")


class Move(Enum):
    EACH = auto()  # to every item of a list
    DECODE = auto()  # into the JSON that a string holds


@dataclass(frozen=True)
class Having:
    """Only the objects whose `key` is `value`. True and False stand for a flag that is set, and one that is not."""

    key: str
    value: str | bool


Step = str | int | Move | Having


class Joining(Enum):
    PIECES = auto()
    BUBBLES = auto()  # each frame is a message of its own
    GROWING = auto()  # each frame holds the text so far
    REPEATED = auto()  # pieces, and then their whole text once more


@dataclass(frozen=True)
class Place:
    """`name` is that of the frames, or None for all. Without `is_json`, a frame's data is itself the text."""

    name: str | None
    steps: tuple[Step, ...]
    found: tuple[tuple[int, str], ...]  # each string, after the number of its frame
    is_json: bool = True
    between_items: str = ""
    only_pieces: bool = False  # its dialect says so
    is_element: bool = False  # of XML, so that `name` is its path

    @cached_property
    def _by_frame(self) -> list[str]:
        groups = itertools.groupby(self.found, key=lambda found: found[0])
        texts = (self.between_items.join(text for _, text in group if text) for _, group in groups)
        return [text for text in texts if text]

    @cached_property
    def end_text(self) -> str:
        """A last piece, such as [DONE], that only marks the end."""
        texts = self._by_frame
        can_end = len(texts) > 1 and not (self.only_pieces or self.is_element)
        return texts[-1] if can_end and is_end_text(texts[-1]) else ""

    @property
    def pieces(self) -> list[str]:
        return self._by_frame[:-1] if self.end_text else self._by_frame

    @cached_property
    def joining(self) -> Joining:
        pieces = self.pieces
        if self.is_element:
            return Joining.BUBBLES
        if self.only_pieces or len(pieces) < 2:
            return Joining.PIECES
        # A server may mend the end of the text so far, as when it closes a Markdown span.
        grown = sum(later.startswith(earlier.rstrip()) for earlier, later in itertools.pairwise(pieces))
        if grown > (len(pieces) - 1) * 0.7:
            return Joining.GROWING
        if pieces[-1].strip() == _mended("".join(pieces[:-1])).strip():
            return Joining.REPEATED
        return Joining.BUBBLES if all(map(_is_sentence, pieces)) else Joining.PIECES

    @cached_property
    def text(self) -> str:
        if self.joining in (Joining.GROWING, Joining.REPEATED):
            text = self.pieces[-1]
        else:
            text = (BETWEEN_BUBBLES if self.joining is Joining.BUBBLES else "").join(self.pieces)
        return _mended(text)

    @property
    def keys(self) -> list[str]:
        return [step for step in self.steps if isinstance(step, str)]

    @property
    def kinds(self) -> list[str]:
        """The words by which its frames or items are told from others."""
        conditions = [step for step in self.steps if isinstance(step, Having) and step.value]
        return [step.value if isinstance(step.value, str) else step.key for step in conditions]


def is_end_text(text: str) -> bool:
    return len(text) < 30 and bool(_END_TEXT.fullmatch(text))


def words_of(*names: str) -> list[str]:
    return [word.lower() for name in names for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name[:80])]


def _mended(text: str) -> str:
    """One emoji can come as two escaped halves in two pieces."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _is_sentence(text: str) -> bool:
    return text == text.strip() and " " in text and text.endswith((".", "!", "?"))
