"""Where an API marks a reply as filtered, failed or whole.

A guard and a generated script run without ClippyOps, so they cannot call a dialect's `read`. Both are written from
these marks instead.
"""

from dataclasses import dataclass

DONE_LINE = "^data: ?.DONE."


@dataclass(frozen=True)
class Mark:
    """The field at `path` is one of `values`. Without values, it only has to be set."""

    path: tuple[str | int, ...]
    values: tuple[str, ...] = ()
    only_with: "Mark | None" = None
    pattern: str = ""  # finds the field in raw JSON, where the pattern that a guard would derive is not right


@dataclass(frozen=True)
class Marks:
    """A pattern has no backslash and no bracket, which the platform's editor can damage."""

    filtered: tuple[Mark, ...] = ()
    failed: tuple[Mark, ...] = ()  # of a frame that describes the error
    broken_off: tuple[Mark, ...] = ()  # of a frame that may still hold the model's words
    end: Mark | None = None
    failed_line: str = ""  # a pattern for a line of the stream
    end_line: str = ""  # likewise
    in_whole_body: "Marks | None" = None  # where a reply that is not streamed has other marks
    other_filter_parents: tuple[str, ...] = ()  # further keys under which a guard looks for a filter's mark
    # The names of a reply's field or kind, each beside the name that it has when the model refuses.
    refusal_fields: tuple[tuple[str, str], ...] = ()
    refusal_kinds: tuple[tuple[str, str], ...] = ()
