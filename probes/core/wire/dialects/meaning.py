"""What a frame can mean, and what a dialect is."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from probes.core.wire.dialects.fault_shapes import FaultShapes
from probes.core.wire.dialects.marks import Marks
from probes.core.wire.framing.frame import Frame


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Reasoning:
    """The model's thinking, which is no part of its reply."""


@dataclass(frozen=True)
class Opaque:
    """The frame may hold reply text, in a place that only the script knows."""

    is_piece: bool = False  # its kind says that it is one piece of a text


@dataclass(frozen=True)
class Unreadable:
    """The frame should hold reply text, and cannot be read."""

    held_text: bool = False


@dataclass(frozen=True)
class ToolCall:
    """Parts with the same `key` are one call. Their arguments are joined, unless a part is `whole`."""

    name: str = ""
    arguments: str = ""
    key: str = ""
    whole: bool = True


@dataclass(frozen=True)
class Usage:
    prompt_tokens: object = None
    completion_tokens: object = None


@dataclass(frozen=True)
class FinishReason:
    """Why the model stopped, in its API's own word. `finish_reasons` says what each means."""

    reason: str


@dataclass(frozen=True)
class Beginning:
    """The frame announces a stream. One that is announced has an end too."""


@dataclass(frozen=True)
class MoreToCome:
    """The frame says that it is not the last."""


@dataclass(frozen=True)
class End:
    """The response is over."""


@dataclass(frozen=True)
class Filter:
    evidence: str


@dataclass(frozen=True)
class Failure:
    """A `doubtful` failure can stand beside a good reply, so it counts only where the script finds none."""

    data: str
    doubtful: bool = False


Meaning = (
    Text
    | Reasoning
    | Opaque
    | Unreadable
    | ToolCall
    | Usage
    | FinishReason
    | Beginning
    | MoreToCome
    | End
    | Filter
    | Failure
)


@dataclass(frozen=True)
class Dialect:
    """`recognises` is true of frames that no other API sends. `read` yields nothing for a frame that is not its
    own or has nothing to tell; `owns` tells those two apart, and frames that it does not own get the general rules.
    """

    name: str
    title: str
    recognises: Callable[[Frame], bool]
    owns: Callable[[Frame], bool]
    read: Callable[[Frame], Iterable[Meaning]]
    from_model: bool = True  # its errors are the model server's, not an app's
    text_comes_whole: bool = False  # even in a stream, so the script may pick any field of it
    counts_at_end: bool = False  # an end without token counts means that the model stopped early
    faults: FaultShapes = field(default_factory=FaultShapes)  # for the drill
    marks: Marks | None = None  # for guards and generated scripts, which otherwise use general rules


def text_at(value: Any, *path: str | int) -> str:
    """Return the string at `path` inside a JSON value, or an empty one."""
    found = at(value, *path)
    return found if isinstance(found, str) else ""


def objects_at(value: Any, *path: str | int) -> list[dict[str, Any]]:
    """Return the objects of the list at `path`."""
    found = at(value, *path)
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def at(value: Any, *path: str | int) -> Any:
    """Return what stands at `path` inside a JSON value, or None. A target can send any shape."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return None
    return value


def as_text(value: Any) -> str:
    """Return a string as it is, nothing for null, and any other value as JSON."""
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)
