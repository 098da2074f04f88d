"""A request taken apart into the fields that the script fills in. Any value here may be a secret."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


class Place(StrEnum):
    PATH = "path"
    QUERY = "query"
    HEADER = "header"
    COOKIE = "cookie"
    BODY = "body"


class BodyKind(StrEnum):
    NONE = "none"
    JSON = "json"
    FORM = "form"
    MULTIPART = "multipart"
    TEXT = "text"


class Escape(StrEnum):
    """How a value is written inside a longer text."""

    NONE = "none"
    JSON = "json"  # between the quotes of a JSON or GraphQL string
    XML = "xml"


@dataclass(frozen=True)
class Field:
    path: str  # unique in its request, such as "body.variables.text"
    place: Place
    name: str  # what the request calls it, or the nearest name above it
    label: str
    value: Any = field(repr=False)
    holds_prompt: bool = False
    is_inside_text: bool = False
    is_credential: bool = False  # known from where it stands, whatever its name
    escape: Escape = Escape.NONE

    @property
    def text(self) -> str:
        is_text_or_number = isinstance(self.value, str | int | float) and not isinstance(self.value, bool)
        return str(self.value) if is_text_or_number else ""


@dataclass(frozen=True)
class Text:
    """A string with fields inside it."""

    pieces: tuple["str | Field", ...] = field(repr=False)


@dataclass(frozen=True)
class Members:
    items: tuple[tuple[str, "Node"], ...] = ()


@dataclass(frozen=True)
class Elements:
    items: tuple["Node", ...] = ()


@dataclass(frozen=True)
class Encoded:
    """JSON inside a string."""

    inner: "Node"


@dataclass(frozen=True)
class Basic:
    """The value of an Authorization header of the Basic scheme."""

    user: Field
    password: Field


@dataclass(frozen=True)
class Messages:
    """A list of messages. The script puts the conversation's earlier messages between `opening` and `closing`."""

    whole: Field
    shape: "MessageShape"
    opening: tuple["Node", ...] = ()
    closing: tuple["Node", ...] = ()
    earlier: tuple[str, ...] = field(default=(), repr=False)  # what the user said in the captured history


class Blank(StrEnum):
    """Stands in a message's shape for what differs from one message to the next."""

    CONTENT = "content"
    QUESTION = "question"
    ANSWER = "answer"
    UUID = "uuid"
    TIME = "time"


@dataclass(frozen=True)
class MessageShape:
    """JSON values with `Blank`s in them. Where one item holds a question and its answer, `assistant` is None."""

    user: Any
    assistant: Any
    is_guessed: bool = False
    sample_time: Any = None


Node = Field | Text | Members | Elements | Encoded | Basic | Messages


@dataclass(frozen=True)
class Layout:
    method: str
    origin: str
    segments: tuple[str | Field, ...] = field(repr=False)
    query: Members
    headers: Members
    cookies: Members
    body_kind: BodyKind
    body: Node
    notes: tuple[str, ...] = ()

    def nodes(self) -> Iterator[Node]:
        segments = [segment for segment in self.segments if isinstance(segment, Field)]
        for node in (*segments, self.query, self.headers, self.cookies, self.body):
            yield from walk(node)

    def fields(self) -> list[Field]:
        return [node for node in self.nodes() if isinstance(node, Field)]

    def histories(self) -> list[Messages]:
        return [node for node in self.nodes() if isinstance(node, Messages)]


def walk(node: Node) -> Iterator[Node]:
    yield node
    for child in _children(node):
        yield from walk(child)


def _children(node: Node) -> list[Node]:
    match node:
        case Text():
            return [piece for piece in node.pieces if isinstance(piece, Field)]
        case Members():
            return [child for _, child in node.items]
        case Elements():
            return list(node.items)
        case Encoded():
            return [node.inner]
        case Basic():
            return [node.user, node.password]
        case Messages():
            return [node.whole, *node.opening, *node.closing]
    return []
