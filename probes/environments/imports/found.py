"""What a reader finds in a file, before it is matched with an adapter's keys."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from probes.core.text import excerpt

MOST_ENTRIES = 5_000
_MOST_LISTED = 200


@dataclass
class Found:
    """Notes name lines and keys, never values: any value may be a secret."""

    kind: str
    keys: list[tuple[str, str | None]] = field(default_factory=list, repr=False)  # None: null or masked
    others: list[tuple[str, str | None]] = field(default_factory=list, repr=False)  # expect.* and connection.*
    marked_secret: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    adapter: str = ""
    script: str | None = None
    implied: list[str] = field(default_factory=list)  # keys that go without saying where an adapter lacks them
    fits: tuple[str, ...] | None = None  # the bundled adapters that could send its chat request, if it holds one

    def leave_out(self, reason: str, names: Iterable[str]) -> None:
        if text := listed(names):
            self.notes.append(f"Left out, since {reason}: {text}.")


def listed(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    text = ", ".join(excerpt(name, 60) for name in distinct[:_MOST_LISTED])
    return f"{text} and {len(distinct) - _MOST_LISTED:,} more" if len(distinct) > _MOST_LISTED else text
