"""Reading YAML into what `configfile.parse_json` gives for JSON.

Only the safe loader's parser is used. It makes no objects, so `no` and `012` stay text, and aliases can be counted
before anything expands them.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

from probes.core.config import limits
from probes.core.config.configfile import Pairs
from probes.core.errors import Invalid

KEY_LINE = re.compile(r"^[ \t]*+(?:- ++)?[A-Za-z_][\w.-]*+ ?:(?=\s|$)", re.MULTILINE)
_START = re.compile(r"""^[ \t]*+(?:-|["']?[\w.-]++["']? ?:(?=\s|$))""", re.MULTILINE)
DEEPEST = 50
_ROOM = 2 * limits.IMPORT_BYTES  # in characters, with every alias written out
_NODE_SIZE = 40  # what a value counts for, besides its text
_MOST_DIRECTIVES = 100  # libyaml compares each with all before it
_TYPES: dict[str, Callable[[str], Any]] = {
    "true|True|TRUE|false|False|FALSE": lambda text: text.lower() == "true",
    "-?(0|[1-9][0-9]{0,17})": int,
    r"-?(0|[1-9][0-9]{0,17})?\.[0-9]{1,17}([eE][-+][0-9]{1,2})?": float,
}
_NULLS = ("", "~", "null", "Null", "NULL")


def parse(text: str, *, typed: bool = False) -> list[Any]:
    """Return the documents. A title or a Markdown fence is passed over, and lines keep their numbers.

    With `typed`, numbers, true and false are read as such, unless they are quoted.
    """
    import yaml  # slow to import, and seldom needed

    if text.count("%TAG") > _MOST_DIRECTIVES:
        raise Invalid("The YAML has too many %TAG directives.")
    if start := _START.search(text):
        text = "\n" * text.count("\n", 0, start.start()) + text[start.start() :].rstrip(" ")
    text = re.sub(r"^```\s*+\Z", "", text, flags=re.MULTILINE)
    try:
        return _Builder(yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)), typed=typed).documents()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        message = f"This is not valid YAML: {error.problem}, at line {line}."
        if re.search("[\t\xa0]", "".join(text.split("\n")[max(line - 2, 0) : line])):
            message += " There is a tab or a non-breaking space there, or on the line before. Use plain spaces."
        raise Invalid(message) from None
    except (yaml.YAMLError, UnicodeError):
        raise Invalid("This is not valid YAML: it holds a control character.") from None


class _Builder:
    def __init__(self, events: Iterator[Any], *, typed: bool) -> None:
        self._typed = typed
        self._events = events
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # each one's value, size and height
        self._size = 0
        self._deepest = 0

    def documents(self) -> list[Any]:
        import yaml

        nodes = (self._node(event, 0) for event in self._events if isinstance(event, yaml.NodeEvent))
        return [document for document in nodes if document is not None]

    def _node(self, event: Any, depth: int) -> Any:
        import yaml

        if isinstance(event, yaml.AliasEvent):
            if event.anchor is None or event.anchor not in self._anchors:
                raise Invalid("The YAML has an alias with no anchor before it. Quote a value that starts with *.")
            value, size, height = self._anchors[event.anchor]
            self._count(size, depth + height)
            return value
        size_before, deepest_before, self._deepest = self._size, self._deepest, depth
        self._count(_NODE_SIZE + len(getattr(event, "value", "")), depth)
        if isinstance(event, yaml.ScalarEvent):
            # Another tool's tag, such as !Ref or !vault, stands for a value that is kept elsewhere.
            elsewhere = event.tag not in (None, "tag:yaml.org,2002:str")
            value = None if elsewhere or (not event.style and event.value in _NULLS) else event.value
            if self._typed and value and not (event.style or event.tag):
                value = next((read(value) for form, read in _TYPES.items() if re.fullmatch(form, value)), value)
        else:
            children = []
            while not isinstance(child := next(self._events), yaml.CollectionEndEvent):
                children.append(self._node(child, depth + 1))
            value = _mapping(children) if isinstance(event, yaml.MappingStartEvent) else children
        if event.anchor:
            self._anchors[event.anchor] = (value, self._size - size_before, self._deepest - depth)
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _count(self, size: int, depth: int) -> None:
        self._size += size
        self._deepest = max(self._deepest, depth)
        if depth > DEEPEST:
            raise Invalid("The YAML is nested too deeply.")
        if self._size > _ROOM:
            raise Invalid("The YAML holds too many values, with its aliases written out. Import the part that matters.")


def _mapping(children: list[Any]) -> Pairs | None:
    """A template's {{ name }} reads as a mapping whose key is a mapping, and has no value here."""
    pairs = list(zip(children[::2], children[1::2], strict=True))
    if any(isinstance(name, list) for name, _ in pairs):
        return None
    own = Pairs((name or "", value) for name, value in pairs if name != "<<")
    merged: dict[str, Any] = {}
    for name, value in pairs:
        if name == "<<" and isinstance(value, list):
            for source in [value] if isinstance(value, Pairs) else value:
                for key, inherited in source if isinstance(source, Pairs) else ():
                    merged.setdefault(key, inherited)
    overridden = {name for name, _ in own}
    own.extend((name, value) for name, value in merged.items() if name not in overridden)
    return own
