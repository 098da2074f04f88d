"""What a rule concludes: a cause, how sure it is, and why."""

from dataclasses import dataclass, replace
from typing import TypedDict

from probes.core.diagnosis.catalogue import CAUSES


class OtherCause(TypedDict):
    cause: str
    summary: str


class Diagnosis(TypedDict):
    """A finding as the result object has it. `hop` is where it failed."""

    cause: str
    hop: str
    certainty: str
    summary: str
    evidence: list[str]
    fix: str
    alternatives: list[OtherCause]
    setting: str | None
    suggestion: str | None


class ResultWarning(TypedDict):
    cause: str
    summary: str
    fix: str


@dataclass(frozen=True)
class Finding:
    cause: str
    proven: bool
    evidence: tuple[str, ...]
    alternatives: tuple[str, ...] = ()
    hop: str = ""  # where it differs from the catalogue's
    setting: str = ""
    suggestion: str = ""  # a value for `setting`
    summary: str = ""  # these two where they differ from the catalogue's
    fix: str = ""
    links_to_setting: bool = True  # false where the script has no such key as the catalogue names

    def noting(self, *evidence: str) -> "Finding":
        return replace(self, evidence=(*self.evidence, *filter(None, evidence)))

    def after(self, *evidence: str) -> "Finding":
        return replace(self, evidence=(*filter(None, evidence), *self.evidence))

    def or_else(self, *alternatives: str) -> "Finding":
        others = dict.fromkeys((*self.alternatives, *alternatives))
        return replace(self, alternatives=tuple(cause for cause in others if cause != self.cause))

    def as_diagnosis(self) -> Diagnosis:
        cause = CAUSES[self.cause]
        return {
            "cause": self.cause,
            "hop": self.hop or cause.hop,
            "certainty": "confirmed" if self.proven else "likely",
            "summary": self.summary or cause.summary,
            "evidence": list(self.evidence),
            "fix": self.fix or cause.fix,
            "alternatives": [{"cause": code, "summary": CAUSES[code].summary} for code in self.alternatives],
            "setting": (self.setting or cause.setting or None) if self.links_to_setting else None,
            "suggestion": self.suggestion or None,
        }

    def as_warning(self) -> ResultWarning:
        return {"cause": self.cause, "summary": " ".join(self.evidence), "fix": self.fix or CAUSES[self.cause].fix}


def confirmed(cause: str, *evidence: str) -> Finding:
    return Finding(cause, True, tuple(filter(None, evidence)))


def likely(cause: str, *evidence: str) -> Finding:
    return Finding(cause, False, tuple(filter(None, evidence)))
