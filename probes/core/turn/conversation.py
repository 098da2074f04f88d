"""What carries over from one turn to the next."""

from dataclasses import dataclass, field
from typing import Any

BLANKS_THAT_END = 3


@dataclass
class ConversationState:
    session: dict[str, Any] | None = None
    messages: list[tuple[str, str]] = field(default_factory=list)
    begun: bool = False  # session_pre_process has had its turn
    blanks: int = 0

    @property
    def ended(self) -> bool:
        return self.blanks >= BLANKS_THAT_END
