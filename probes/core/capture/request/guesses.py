"""What each field of a captured request seems to be for, before the user has had a say."""

from dataclasses import dataclass

from probes.core.capture.request.blueprint import Role
from probes.core.capture.request.layout import Field, Layout
from probes.core.capture.request.supplies import Supply


@dataclass(frozen=True)
class Guess:
    field: Field
    role: Role
    is_secret: bool = False
    supply: Supply | None = None
    supplier: int | None = None  # an index into the capture's requests
    at_first: Field | None = None  # the same field in the conversation's first request
    renewal: Supply | None = None  # where each chat answer gives a newer value
    offered: Role | None = None  # a role that is less likely than `role`, but that the capture supports
    is_doubtful: bool = False  # it is no known credential, but is hidden, since it may be one or holds a copy of one
    is_certain: bool = False  # a credential by its place or its form, which nobody can mark as harmless

    @property
    def is_hidden(self) -> bool:
        return self.is_secret or self.is_doubtful


@dataclass(frozen=True)
class Traced:
    name: str
    index: int
    layout: Layout
    guesses: tuple[Guess, ...]
