"""Incidents: failures grouped by environment and cause, with what began and what ended them."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet

from probes.audit.actors import Actor, Right
from probes.core.diagnosis.catalogue import CAUSES, Cause, Step
from probes.core.diagnosis.evidence import is_token_request
from probes.core.diagnosis.verdict import Outcome
from probes.core.errors import Invalid, NotFound
from probes.core.targets import bundled
from probes.core.turn.attempts import Turn
from probes.core.wire.redaction import Redactor
from probes.environments import diff, lookup
from probes.environments.vault import Damaged
from probes.runs import works
from probes.runs.models import Incident, Kind, Note, Probe

_NOTE_CHARACTERS = 2_000
_SAME_RUN = timedelta(hours=6)  # a scan's name can be used again, as each night
_ANSWERED = (Outcome.PARTIAL, Outcome.EMPTY, Outcome.NO_CONTENT)


@dataclass(frozen=True)
class Story:
    """`began` is None if no probe had passed before; `ended`, the changes that bear on the cause, while it is open."""

    episode: Incident
    began: list[diff.Difference] | None
    ended: list[diff.Difference] | None
    notes: list[Note]
    advice: str = ""  # what the target whose script failed adds to the fix

    @property
    def cause(self) -> Cause:
        return CAUSES[self.episode.cause]

    @property
    def fix(self) -> str:
        return f"{self.cause.fix} {self.advice}".strip()

    @property
    def summary(self) -> str:
        """What fixed it, in a line."""
        fix = "; ".join(map(str, self.ended or ())) or "It ended with no change on our side that bears on it"
        return " ".join([f"{fix}.", *(f"{note.author}: {note.text}" for note in self.notes)])


@dataclass(frozen=True)
class _Steps:
    """What one finished probe shows about each step: getting a token, being accepted, and getting a reply."""

    passed: frozenset[Step] = frozenset()
    failed: Step | None = None  # none for a fault that belongs to the prompt
    on_cached_token: bool = False


def note_probes(finished: Sequence[tuple[Probe, Turn | None]]) -> None:
    """They are of one environment. Its open incidents are read again only after a probe that may have changed them."""
    unended = None
    for probe, turn in finished:
        if unended is None:
            unended = list(Incident.objects.filter(environment=probe.environment_id, ended_at=None))
        _note_probe(probe, _steps(probe, turn), unended)
        if unended or probe.episode_id:
            unended = None


def _note_probe(probe: Probe, shown: _Steps, unended: list[Incident]) -> None:
    """End the incidents whose failed steps this probe has passed, and count its own failure in one."""
    # A slow probe from before a failure proves nothing about it.
    for incident in unended:
        if incident.last_at <= probe.started_at and incident.cause != probe.cause:
            _note_passes(incident, probe, shown)
    if shown.failed:
        incident = (
            next((incident for incident in unended if incident.cause == probe.cause), None)
            or _ended_during_scan(probe)
            or _begin(probe)
        )
        awaited = incident.awaited if incident.pk and not incident.ended_at else set()
        incident.ended_at = incident.ended_revision = None
        if probe.started_at >= incident.last_at:
            awaited -= _passed(incident, probe, shown)
            incident.last_at, incident.last_revision = probe.started_at, probe.revision
            incident.token_at = None
        incident.failed_steps = " ".join(sorted(awaited | {shown.failed}))
        incident.count += 1
        incident.save()
        probe.episode = incident


def _steps(probe: Probe, turn: Turn | None) -> _Steps:
    cause = CAUSES.get(probe.cause)
    if probe.kind == Kind.DRAFT or (cause and cause.is_our_own):
        return _Steps()
    failed = None
    if cause and cause.affects_health:
        failed = Step.TOKEN if probe.kind == Kind.CREDENTIALS or _ended_at_token(turn) else cause.step
    if failed is Step.TOKEN:
        return _Steps(failed=failed)

    tokens = {attempt.token for attempt in turn.attempts} if turn else set()
    on_cached_token = "cached" in tokens and "fresh" not in tokens
    replied = probe.outcome == Outcome.OK and probe.kind != Kind.CREDENTIALS
    reached_model = bool(cause and cause.hop == "model" and probe.status and probe.status < 300)
    accepted = replied or reached_model or probe.outcome in _ANSWERED
    shown = {
        Step.TOKEN: "fresh" in tokens or (accepted and not on_cached_token),
        Step.REQUEST: accepted,
        Step.REPLY: replied,
    }
    passed = frozenset(step for step, holds in shown.items() if holds and step is not failed)
    return _Steps(passed, failed, on_cached_token)


def _ended_at_token(turn: Turn | None) -> bool:
    """A time-out, a bad certificate or a crash can meet either request, so the cause alone does not tell."""
    if not (turn and turn.attempts):
        return False
    main = turn.verdict.main
    return turn.attempts[-1].evidence.ending.hook == "authenticate" or bool(main and is_token_request(main))


def _note_passes(incident: Incident, probe: Probe, shown: _Steps) -> None:
    awaited = incident.awaited - _passed(incident, probe, shown)
    if awaited == incident.awaited:
        return
    if probe.kind == Kind.CREDENTIALS:  # its token is cached, and proves itself when the target accepts it
        incident.token_at = None if awaited else probe.started_at
        awaited.add(Step.REQUEST)
    incident.failed_steps = " ".join(sorted(awaited))
    if not awaited:
        incident.ended_at, incident.ended_revision = probe.started_at, probe.revision
    incident.save()


def _passed(incident: Incident, probe: Probe, shown: _Steps) -> frozenset[Step]:
    """Each revision has a cache of its own, so a later revision's token was issued after the failure."""
    if shown.on_cached_token and probe.revision_id > incident.last_revision_id:
        return shown.passed | {Step.TOKEN}
    return shown.passed


def _ended_during_scan(probe: Probe) -> Incident | None:
    """A fault that comes and goes during a scan, with nothing changed, is one incident and not hundreds."""
    if probe.scan is None:
        return None
    last = Incident.objects.filter(environment=probe.environment_id, cause=probe.cause).order_by("-id").first()
    if not (last and last.ended_at) or {last.last_revision_id, last.ended_revision_id} != {probe.revision_id}:
        return None
    if probe.started_at - last.ended_at > _SAME_RUN:
        return None
    return last if Probe.objects.filter(scan=probe.scan, started_at__lte=last.ended_at).exists() else None


def _begin(probe: Probe) -> Incident:
    good = works.real_probes(probe.environment).filter(outcome=Outcome.OK, id__lt=probe.pk)
    return Incident(
        environment=probe.environment,
        cause=probe.cause,
        first_at=probe.started_at,
        last_at=probe.started_at,
        good_revision_id=good.values_list("revision", flat=True).first(),
        first_revision=probe.revision,
        last_revision=probe.revision,
    )


def incidents() -> QuerySet[Incident]:
    return Incident.objects.prefetch_related("environment__current", "notes").order_by("-id")


def ongoing() -> list[Incident]:
    """Sorted here: asked to sort, a database walks every incident instead of the index of open ones."""
    found = incidents().filter(ended_at=None, environment__archived=False).order_by()
    return sorted(found, key=lambda incident: incident.last_at, reverse=True)


def find(number: int) -> Incident:
    if found := incidents().filter(pk=number).first():
        return found
    raise NotFound(f"There is no incident {number}.")


def stories(found: Iterable[Incident]) -> list[Story]:
    found = list(found)
    points = [
        (incident.good_revision_id, incident.first_revision_id, incident.last_revision_id, incident.ended_revision_id)
        for incident in found
    ]
    revisions = lookup.revisions().in_bulk({number for numbers in points for number in numbers if number})
    return [
        Story(
            incident,
            diff.between(revisions[good], revisions[first]) if good else None,
            works.bearing_on(CAUSES[incident.cause], revisions[last], revisions[ended]) if ended else None,
            list(incident.notes.all()),
            bundled.target(revisions[incident.last_revision_id].script.profile).advice.get(incident.cause, ""),
        )
        for incident, (good, first, last, ended) in zip(found, points, strict=True)
    ]


def last_fix(probe: Probe) -> Story | None:
    """Return the last time that this probe's cause came and went, in its own environment if it has."""
    if probe.episode_id is None:
        return None
    earlier = incidents().filter(cause=probe.cause, id__lt=probe.episode_id).exclude(ended_at=None)
    found = (own := earlier.filter(environment=probe.environment_id).first()) or earlier.first()
    story = stories([found])[0] if found else None
    # That another environment recovered by itself says nothing about this one.
    return story if story and (story.ended or story.notes or found == own) else None


def add_note(actor: Actor, incident: Incident, text: str) -> None:
    actor.require(Right.WORK, incident.environment.slug)
    if not 0 < len(text := text.strip()) <= _NOTE_CHARACTERS:
        raise Invalid({"text": f"A note has 1 to {_NOTE_CHARACTERS:,} characters."})
    masked = _without_secrets(actor, text)
    with transaction.atomic():
        incident.notes.create(author=actor.name, text=masked)
        actor.record("episode.noted", incident.environment.slug, f"incident {incident.pk}, {incident.cause}")


def remove_note(actor: Actor, incident: Incident, number: int) -> None:
    actor.require(Right.WORK, incident.environment.slug)
    if not (note := incident.notes.filter(pk=number).first()):
        raise NotFound("That note is gone already.")
    if note.author != actor.name:
        actor.require(Right.ADMINISTER, incident.environment.slug)
    with transaction.atomic():
        note.delete()
        actor.record("episode.note_removed", incident.environment.slug, f"incident {incident.pk}, by {note.author}")


def _without_secrets(actor: Actor, text: str) -> str:
    """Only those of environments that the actor works on, or a note would test guesses at the others'."""
    for environment in lookup.in_use().prefetch_related("current__secrets"):
        if not actor.why_not(Right.to_work_on(environment.tier)):
            for name, secret in environment.revision.stored_secrets.items():
                with suppress(Damaged):
                    text = Redactor({name: secret.unseal()}).reply(text)
    return text
