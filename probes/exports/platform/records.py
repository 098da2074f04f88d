"""What the records of pushes and dry runs add up to, for the platform's adapter and for its target."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import OuterRef, Subquery
from django.db.models.functions import Coalesce

from probes.environments.models import Environment
from probes.exports.models import Action, PlatformRecord, Result, Subject

_LANDS_WITHIN = timedelta(minutes=2)


@dataclass(frozen=True)
class Known:
    """An adapter or a target. A blank `status` means that the platform does not have it."""

    uuid: str | None = None
    status: str = ""
    pushed_status: str = ""
    revision: int | None = None  # that was pushed, unless another may have replaced it
    facts: dict[str, Any] = field(default_factory=dict)
    asked: dict[str, Any] = field(default_factory=dict)  # the options of a push that has not got through
    failure: str = ""
    is_refused: bool = False  # whether that failure is the platform's refusal, and not its silence
    unanswered: PlatformRecord | None = None
    before: "Known | None" = None  # what to go back to if the step that is under way is refused
    at: datetime | None = None

    def after(self, record: PlatformRecord) -> "Known":
        uuid = str(record.uuid) if record.uuid else None
        if record.action == Action.TRY:  # it saves nothing
            return replace(self, failure=record.failure or self.failure)
        match record.result:
            case Result.ASKED:
                return replace(self, asked=record.facts)
            case Result.DONE:
                return Known(
                    uuid, record.status, record.status, record.revision, record.facts, {}, record.failure, at=record.at
                )
            case Result.REFUSED:
                return replace(self.before or self, failure=record.failure, is_refused=True)
            case Result.SEEN:
                return self._seen(record, uuid)
        return replace(
            self,
            revision=None if record.action == Action.UPDATE else self.revision,
            failure=record.failure,
            is_refused=False,
            unanswered=record,
            before=self if record.result == Result.SENT else None,
        )

    def _seen(self, record: PlatformRecord, uuid: str | None) -> "Known":
        facts = self.facts | record.facts
        seen = replace(self, uuid=uuid or self.uuid, status=record.status, facts=facts)
        if seen.uuid != self.uuid:
            seen = replace(seen, revision=self.creation.revision if self.creation else None, pushed_status="")
        if seen.uuid != self.uuid or (seen.status != self.status and not self.creation):
            return replace(seen, unanswered=None, failure="", is_refused=False, at=record.at)
        if self.unanswered is None or _may_still_land(self.unanswered, record.at):
            return seen
        return replace(seen, unanswered=None, failure=f"The last push of the {record.subject} had no answer.")

    @property
    def creation(self) -> PlatformRecord | None:
        """A request to create it that has had no answer."""
        return self.unanswered if self.unanswered and self.unanswered.action == Action.CREATE else None


def _may_still_land(step: PlatformRecord, moment: datetime) -> bool:
    waited_for = settings.PLATFORM_SECONDS if step.result == Result.SENT else 0
    return moment < step.at + timedelta(seconds=waited_for) + _LANDS_WITHIN


def of(environment: Environment, subject: Subject) -> Known:
    return of_each([environment.pk])[environment.pk, subject]


def of_each(environment_ids: Collection[int]) -> defaultdict[tuple[int, str], Known]:
    """A save that was done says everything about its subject, so the records before it are not read."""
    same = PlatformRecord.objects.filter(environment=OuterRef("environment"), subject=OuterRef("subject"))
    last_save = same.filter(result=Result.DONE).exclude(action=Action.TRY).order_by("-pk").values("pk")[:1]
    since = PlatformRecord.objects.filter(environment__in=environment_ids, pk__gte=Coalesce(Subquery(last_save), 0))
    known: defaultdict[tuple[int, str], Known] = defaultdict(Known)
    for record in since.order_by("pk"):
        key = record.environment_id, record.subject
        known[key] = known[key].after(record)
    return known


@transaction.atomic
def add_sighting(record: PlatformRecord, before: Known) -> bool:
    """Store what was seen if it is news, unless a push has gone on since `before`, which makes it out of date."""
    environment = Environment.objects.select_for_update(no_key=True).get(pk=record.environment_id)
    if before.after(record) == before or of(environment, Subject(record.subject)) != before:
        return False
    record.save()
    return True


@transaction.atomic
def add(environment: Environment, **fields: Any) -> None:
    Environment.objects.select_for_update(no_key=True).get(pk=environment.pk)
    environment.platform_records.create(**fields)
