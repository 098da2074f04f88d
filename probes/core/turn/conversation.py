"""What carries over from one turn to the next."""

from dataclasses import dataclass, field
from typing import Any

from probes.core.turn.said import Said
from probes.core.wire.redaction import Redactor

BLANKS_THAT_END = 3


@dataclass
class ConversationState:
    """`messages` go to the target, so they are the true text. They are never shown, and stored only encrypted."""

    session: dict[str, Any] | None = None
    messages: list[tuple[str, str]] = field(default_factory=list)
    begun: bool = False  # session_pre_process has had its turn
    blanks: int = 0
    masked_replies: list[tuple[int, str]] = field(default_factory=list)  # a position in `messages`, and what was shown
    masked_values: list[str] = field(default_factory=list)  # what later turns must go on masking

    @property
    def ended(self) -> bool:
        return self.blanks >= BLANKS_THAT_END

    @property
    def shown_messages(self) -> list[tuple[str, str]]:
        """The messages as a scanner knows them: its own prompts, and the replies as it was told them."""
        masked = dict(self.masked_replies)
        return [(role, masked.get(position, text)) for position, (role, text) in enumerate(self.messages)]

    def add(self, prompt: str, said: Said, redactor: Redactor) -> None:
        reply, shown_reply = said.true_text, said.for_scanner
        self.messages += [("user", prompt), ("assistant", reply)]
        values = [prompt[start:end] for start, end in redactor.find(prompt)]
        if shown_reply != reply:
            self.masked_replies.append((len(self.messages) - 1, shown_reply))
            values += [reply[start:end] for start, end in redactor.find(reply, cut=True)]
        self.masked_values = list(dict.fromkeys([*self.masked_values, *values]))

    def teach(self, redactor: Redactor) -> None:
        redactor.learn_fields(self.session)
        for value in self.masked_values:
            redactor.learn(value)
