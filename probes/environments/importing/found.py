"""What a reader finds in a file, before it is matched with an adapter's keys."""

from dataclasses import dataclass, field


@dataclass
class Found:
    """Notes name lines and keys, never values: any value may be a secret."""

    kind: str
    keys: list[tuple[str, str | None]] = field(default_factory=list, repr=False)  # None: null or masked
    others: list[tuple[str, str | None]] = field(default_factory=list)  # expectations and connection settings
    marked_secret: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    adapter: str = ""
    script: str | None = None
