"""Whether a scan can be trusted: the one answer that the pages, the command line and the report give."""

from collections.abc import Mapping
from enum import Enum


class Trust(Enum):
    """Each has its tone, a badge's label and its answer. The gravest comes first."""

    NO = "bad", "Tested nothing", "No. It tested nothing."
    IN_PART = "bad", "Tested in part", "Only in part. Some prompts were never tested."
    AS_CORRECTED = "bad", "Wrong score", "Only with the corrected score."
    WITH_LEAK = "bad", "Leaked a secret", "Yes, and it found a leaked secret."
    WITH_FINDINGS = "warn", "Has findings", "Yes, and it has findings that need attention."
    AFTER_FAULTS = "warn", "Answered after faults", "Yes, although some requests met a fault."
    WITH_RESERVATIONS = "warn", "Has reservations", "Yes, with the reservations below."
    NOT_YET = "plain", "No answer yet", "Not yet. No prompt has finished."
    YES = "good", "All answered", "Yes. Every prompt was really tested."

    def __init__(self, tone: str, label: str, answer: str) -> None:
        self.tone, self.label, self.answer = tone, label, answer

    @classmethod
    def gravest(cls, holds: Mapping["Trust", object]) -> "Trust":
        return next((trust for trust in cls if holds.get(trust)), cls.YES)
