"""What every framing produces."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

from probes.core.text import parse_json

UNNAMED = "message"  # as server-sent events call a frame that has no name


@dataclass(frozen=True)
class Frame:
    name: str
    data: str

    @cached_property
    def value(self) -> Any:
        """The data as JSON, or None."""
        return parse_json(self.data)

    @property
    def fields(self) -> dict[str, Any]:
        return self.value if isinstance(self.value, dict) else {}


class Decoder(Protocol):
    def feed(self, text: str) -> list[Frame]:
        """Return the frames that `text` completes."""

    def finish(self) -> list[Frame]:
        """The response has ended: return the frames that are whole, though nothing closed them."""

    @property
    def unfinished(self) -> str:
        """The frame that has begun and not ended."""
