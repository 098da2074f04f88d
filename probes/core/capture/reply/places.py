"""Every place in a response where text stands."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import Any

from probes.core.capture.reply.body import Body, Framing
from probes.core.reader.frames import LINE_CODES, UNNAMED, Frame
from probes.core.reader.general import KIND_KEYS
from probes.core.reader.place import BUBBLES, GROWING, PIECES, is_special, joined, joining_of
from probes.core.reader.values import fold, parse_json, string_leaves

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
    def joining(self) -> str:
        if self.is_element:
            return BUBBLES
        if self.only_pieces:
            return PIECES
        is_constant = len(self.pieces) > 1 and len(set(self.pieces)) == 1
        return GROWING if is_constant else joining_of(self.pieces)

    @cached_property
    def text(self) -> str:
        return joined(self.pieces, self.joining)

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


# The search


Values = list[tuple[int, Any]]  # each after the number of its frame
Steps = tuple[Step, ...]

USERS = ("user", "human", "customer", "visitor", "client")
BOTS = ("assistant", "bot", "ai", "model", "agent", "chatbot")
_ROLE_KEYS = ("role", "sender", "author", "from", "speaker", "source")
_PHASE_KEYS = ("phase", "channel", "stage")
_THINKING_FLAGS = ("thought", "isthought", "thinking", "isthinking", "reasoning", "isreasoning")
_ALTERNATIVES = ("choices", "candidates", "generations", "completions", "predictions", "answers", "results")
_PARTS = ("parts", "content", "tokens", "chunks", "deltas")
_KIND = re.compile(r"[A-Za-z][\w./-]{0,59}", re.ASCII)
DEEPEST = 16
_MOST_PLACES = 10_000
_NEWEST_MESSAGES = 4


def places_in(body: Body, prompt: str) -> list[Place]:
    found = itertools.islice(_places(body, prompt.strip()), _MOST_PLACES)
    named = (replace(place, is_element=body.framing is Framing.XML) for place in found)
    return [place for place in named if place.text.strip()]


def place_at(body: Body, names: Sequence[str]) -> Place | None:
    """Follow a path to the letter, as for an item of a list that `places` offers only as a whole."""
    if body.framing in (Framing.TEXT, Framing.XML):
        return None
    values: Values = [(number, frame.value) for number, frame in enumerate(body.frames)]
    steps: Steps = ()
    for name in names[:DEEPEST]:
        if not any(isinstance(value, dict | list) for _, value in values):
            values, steps = _decoded(values), (*steps, Move.DECODE)
        step: str | int | Move = name
        if not any(isinstance(value, dict) and name in value for _, value in values):
            step = Move.EACH if name == "*" else int(name) if re.fullmatch("-?[0-9]{1,9}", name) else name
        values, steps = _moved(values, step), (*steps, step)
    place = _place(None, steps, values)
    return place if place.text.strip() and body.frames[0].name not in LINE_CODES else None


def _places(body: Body, prompt: str) -> Iterator[Place]:
    if body.framing is Framing.TEXT:
        yield Place(None, (), ((0, body.frames[0].data),), is_json=False)
        return
    by_name: dict[str, list[int]] = defaultdict(list)
    for number, frame in enumerate(body.frames):
        by_name[frame.name].append(number)
    for name, numbers in by_name.items():
        frames = [(number, body.frames[number]) for number in numbers]
        values: Values = [(number, frame.value) for number, frame in frames]
        is_plain = any(_is_plain(frame) for _, frame in frames)
        if body.framing is Framing.XML or (is_plain and body.framing is Framing.EVENTS):
            plain = tuple((number, frame.data) for number, frame in frames if not frame.fields)
            yield Place(name, (), plain, is_json=False)
            values = [(number, frame.fields) for number, frame in frames]
        has_names = by_name.keys() != {UNNAMED} or body.framing is Framing.XML
        for steps, strings in _walk(values, (), prompt, body.is_stream):
            yield _place(name if has_names else None, steps, strings)


def _is_plain(frame: Frame) -> bool:
    data = frame.data.strip()
    return not (isinstance(frame.value, dict | list | str) or data in ("", "null") or is_end_text(data))


def _place(name: str | None, steps: Steps, values: Values) -> Place:
    place = Place(name, steps, tuple((number, value) for number, value in values if isinstance(value, str)))
    if Move.EACH not in steps:
        return place
    moves = [step for step in steps if not isinstance(step, Having)]
    lists = [before for before, step in itertools.pairwise(["", *moves]) if step is Move.EACH]
    are_parts = lists[-1] in _PARTS or any(text.startswith(" ") or text.endswith(" ") for _, text in place.found)
    return place if are_parts else replace(place, between_items=BETWEEN_BUBBLES)


def _walk(values: Values, steps: Steps, prompt: str, is_one_of_many: bool) -> Iterator[tuple[Steps, Values]]:
    """`values` are all that `steps` lead to. Frames and a list's items are each one of many, and come in kinds."""
    if len(steps) > DEEPEST:
        return
    if any(isinstance(value, str) for _, value in values):
        yield steps, values
        if inside := _decoded(values):
            yield from _walk(inside, (*steps, Move.DECODE), prompt, is_one_of_many)
    if lists := [value for _, value in values if isinstance(value, list) and value]:
        for move in _moves_into(lists, steps, prompt):
            yield from _walk(_moved(values, move), (*steps, move), prompt, True)
    objects = [(number, value) for number, value in values if isinstance(value, dict) and not is_special(value)]
    for conditions, group in _by_kind(objects, steps) if is_one_of_many else [((), objects)]:
        members: dict[str, Values] = defaultdict(list)
        for number, value in group:
            for key, member in value.items():
                members[key].append((number, member))
        for key, inside in members.items():
            yield from _walk(inside, (*steps, *conditions, key), prompt, is_one_of_many)


def _decoded(values: Values) -> Values:
    texts = [(number, value) for number, value in values if isinstance(value, str)]
    decoded = [(number, parse_json(text)) for number, text in texts if text.lstrip().startswith(("{", "["))]
    return [(number, value) for number, value in decoded if value]


def _moved(values: Values, step: str | int | Move) -> Values:
    if isinstance(step, str):
        return [(number, value[step]) for number, value in values if isinstance(value, dict) and step in value]
    lists = [(number, value) for number, value in values if isinstance(value, list)]
    if isinstance(step, int):
        return [(number, items[step]) for number, items in lists if -len(items) <= step < len(items)]
    return [(number, item) for number, items in lists for item in items]


def _moves_into(lists: list[list[Any]], steps: Steps, prompt: str) -> Sequence[int | Move]:
    """A history grows with each turn, so only its newest messages count. Bubbles and parts all do."""
    if steps and steps[-1] in _ALTERNATIVES:
        return [0]
    items = lists[-1]
    if not any(_is_from_user(item) or _holds(item, prompt) for item in items):
        return [Move.EACH]
    count = min(len(items), _NEWEST_MESSAGES)
    is_newest_first = len(items) > 1 and (_is_from_user(items[-1]) or items[-1] == prompt)
    return range(count) if is_newest_first else range(-1, -count - 1, -1)


def _holds(item: Any, prompt: str) -> bool:
    return bool(prompt) and any(text.strip() == prompt for _, text in string_leaves(item))


def _is_from_user(item: Any) -> bool:
    fields = item.items() if isinstance(item, dict) else ()
    return any(fold(key) in (*_ROLE_KEYS, "type") and str(value).lower() in USERS for key, value in fields)


def _by_kind(objects: Values, steps: Steps) -> Iterator[tuple[tuple[Having, ...], Values]]:
    """Yield each kind of object, with the conditions that pick it out and every object that meets them."""
    is_item = bool(steps) and not isinstance(steps[-1], str) and steps[-1] is not Move.DECODE
    keys = _telling_keys([value for _, value in objects], is_item)
    kinds = dict.fromkeys(tuple(filter(None, (_condition(value, key) for key in keys))) for _, value in objects)
    for conditions in itertools.islice(kinds, 50):
        yield conditions, [found for found in objects if all(_meets(found[1], having) for having in conditions)]


def _telling_keys(objects: list[dict[str, Any]], is_item: bool) -> list[str]:
    keys = []
    for key in dict.fromkeys(key for value in objects for key in value):
        name = fold(key)
        if name not in (*KIND_KEYS, *_ROLE_KEYS, *_PHASE_KEYS, *_THINKING_FLAGS):
            continue
        values = [value.get(key) for value in objects]
        words = {value.lower() for value in values if isinstance(value, str) and value}
        if name in _THINKING_FLAGS:
            tells = any(value is True for value in values)
        elif name in _ROLE_KEYS:  # a stream may name the role in its first frame alone
            tells = words <= {*USERS, *BOTS, "system", "tool"} and (len(words) > 1 or (is_item and all(values)))
        else:
            tells = name in KIND_KEYS or len(words) > 1
        if tells:
            keys.append(key)
    return keys


def _condition(value: dict[str, Any], key: str) -> Having | None:
    if fold(key) in _THINKING_FLAGS:
        return Having(key, bool(value.get(key)))
    word = value.get(key)
    return Having(key, word) if isinstance(word, str) and _KIND.fullmatch(word) else None


def _meets(value: dict[str, Any], having: Having) -> bool:
    if isinstance(having.value, bool):
        return bool(value.get(having.key)) is having.value
    return bool(value.get(having.key) == having.value)
