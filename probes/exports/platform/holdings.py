"""What the platform holds for an environment, in the words that every page and command uses."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from probes.environments.models import Environment
from probes.exports.models import Subject
from probes.exports.platform import by_hand, records
from probes.exports.platform.by_hand import ByHand
from probes.exports.platform.records import Known

USABLE = ("ACTIVE", "VALIDATED")
SPARE = " (ClippyOps take-over)"  # ends the name of a target until the one that it replaces is deleted
_UNDECIDED = ("VALIDATING", "UNKNOWN")


class Held(StrEnum):
    NONE = "none"
    DRAFT = "draft"
    ACTIVE = "active"
    UNKNOWN = "unknown"
    REFUSED = "refused"  # this and the next are for a target only
    GONE = "gone"


@dataclass(frozen=True)
class Holdings:
    adapter: Held = Held.NONE
    target: Held = Held.NONE
    revision: int | None = None  # whose values the platform holds, if that is known
    problem: str = ""
    at: datetime | None = None  # of the last change that is known
    by_hand: ByHand | None = None
    current: int | None = None  # the environment's own revision
    target_name: str = ""
    multi_turn: str = ""  # what the platform found when it validated the target
    target_was_asked: bool = False  # by a push that did not get as far as saving it

    @property
    def can_scan(self) -> bool:
        return self.adapter is Held.ACTIVE and self.target is Held.ACTIVE

    @property
    def is_ready(self) -> bool:
        return self.can_scan and not self.problem and self.revision == self.current

    @property
    def is_behind(self) -> bool:
        """Whether the environment has changed since it was pushed or, if it never was, in what was not exported."""
        if self.adapter is Held.NONE:
            return bool(self.by_hand and self.by_hand.left)
        return self.revision not in (None, self.current)

    @property
    def summary(self) -> str:
        if self.adapter is Held.NONE:
            return "No adapter" if self.problem else "Not pushed"
        return f"Adapter {self.adapter}, " + ("no target" if self.target is Held.NONE else f"target {self.target}")

    @property
    def statement(self) -> str:
        """All but the problem."""
        if self.adapter is Held.NONE:
            return ""
        said = [f"The platform holds revision {self.revision}, with its secrets."] if self.revision else []
        if self.revision not in (None, self.current):
            said.append(f"The environment has changed since: it is at revision {self.current}.")
        if self.adapter is Held.DRAFT:
            said.append("The adapter is a draft, which no scan can use.")
        elif self.can_scan:
            said += [f"Scans can use the target {self.target_name}.", self.multi_turn]
        elif self.adapter is Held.ACTIVE and self.target is Held.NONE:
            said.append("The adapter is active, but a scan also needs a target.")
        elif self.target is Held.DRAFT:
            said.append("The target is a draft. To activate it, push again with an industry and a use case.")
        return " ".join(filter(None, said))


def of(environment: Environment) -> Holdings:
    return of_each([environment.pk])[environment.pk]


def of_each(environment_ids: Collection[int]) -> dict[int, Holdings]:
    """Return them by the environment's id, in as many queries for many as for one."""
    known, taken = records.of_each(environment_ids), by_hand.of_each(environment_ids)
    numbers = Environment.objects.filter(pk__in=environment_ids).values_list("pk", "current__number")
    return {
        pk: _holdings(known[pk, Subject.ADAPTER], known[pk, Subject.TARGET], taken.get(pk), current)
        for pk, current in numbers
    }


def _holdings(adapter: Known, target: Known, taken: ByHand | None, current: int) -> Holdings:
    (of_adapter, adapter_problem), (of_target, target_problem) = _adapter(adapter), _target(target)
    return Holdings(
        of_adapter,
        of_target,
        adapter.revision if adapter.status and not adapter.facts.get("differs") else None,
        " ".join(filter(None, (adapter.failure, adapter_problem, target.failure, target_problem))),
        max(filter(None, (adapter.at, target.at)), default=None),
        taken,
        current,
        target.facts.get("name", "") if target.uuid else target.facts.get("made_there", ""),
        target.facts.get("multi_turn", ""),
        bool(target.asked),
    )


def _adapter(known: Known) -> tuple[Held, str]:
    doubt = "Which secrets the platform holds is unknown until a push succeeds." if known.revision is None else ""
    if known.unanswered:
        return Held.UNKNOWN, f"{_no_answer(known.unanswered.action, 'adapter')} {doubt}".strip()
    if not known.status:
        return Held.NONE, "The adapter that was pushed is gone from the platform." if known.uuid else ""
    if known.status in _UNDECIDED:
        return Held.UNKNOWN, f"It is not known whether the adapter is active. A dry run looks. {doubt}".strip()
    held = Held.ACTIVE if known.status == "ACTIVE" else Held.DRAFT
    if differs := known.facts.get("differs"):
        return held, doubt or f"The adapter was changed on the platform: {', '.join(differs)}."
    if held is Held.DRAFT and known.pushed_status == "ACTIVE":
        return held, doubt or "The adapter was active when it was pushed, and no longer is."
    return held, doubt


def _target(known: Known) -> tuple[Held, str]:
    if known.unanswered:
        return Held.UNKNOWN, _no_answer(known.unanswered.action, "target")
    if known.status in USABLE:
        is_spare = known.facts.get("name", "").endswith(SPARE)
        return Held.ACTIVE, "The take-over of the old target is unfinished. Push again." if is_spare else ""
    if known.status in _UNDECIDED:
        return Held.UNKNOWN, "It is not known yet whether the platform has activated the target. A dry run looks."
    if known.status not in ("", "DRAFT"):
        return Held.REFUSED, f"The target has status {known.status} on the platform, so scans cannot use it."
    if known.is_refused:
        return Held.REFUSED, ""
    if known.uuid and not known.status:
        return Held.GONE, "The target that was pushed is gone from the platform, or no longer uses the adapter."
    return Held.DRAFT if known.status else Held.NONE, ""


def _no_answer(action: str, subject: str) -> str:
    return f"The request to {action} the {subject} has had no clear answer, and may have taken effect. A dry run looks."
