"""Planning, starting, stopping and reading rehearsals."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from django.db import IntegrityError, transaction
from django.db.models import QuerySet

from probes.audit.actors import Actor, Right
from probes.core.errors import Conflict, Invalid, NotFound, Refused, Unconfirmed
from probes.core.text import counted
from probes.db import long_work
from probes.environments import changes
from probes.environments.models import Environment
from probes.exports.varset import Measured
from probes.scans.rehearsals import performance
from probes.scans.rehearsals.models import Rehearsal
from probes.scans.rehearsals.prompt_sets import SAMPLE, Prompt
from probes.scans.rehearsals.report import MARGIN, Report

DEFAULT_COUNT = 1_600
DEFAULT_MAX_RATE = 600
HIGHEST_COUNT = 20_000
HIGHEST_RATE = 6_000


@dataclass(frozen=True)
class Plan:
    """The most that a rehearsal may do."""

    environment: Environment
    count: int
    max_rate: int
    prompts: tuple[Prompt, ...] = ()

    @property
    def needs_confirmation(self) -> bool:
        return self.environment.tier == "prod"

    @property
    def sentence(self) -> str:
        own = ", which is its rate limit" if self.max_rate == self.environment.rate_limit else ""
        which = "The prompts are harmless."
        if self.prompts:
            which = f"The prompts are harmless, but for up to {min(SAMPLE, len(self.prompts))} of your own."
        return (
            f"It may send up to {counted(self.count, 'request')} to {self.environment.slug}, at no more than "
            f"{self.max_rate:,} a minute{own}. It rises slowly, and stops rising at the first refusals. {which}"
        )


def plan(
    environment: Environment, count: int | None = None, max_rate: int | None = None, prompts: tuple[Prompt, ...] = ()
) -> Plan:
    """Nothing is sent or stored. `prompts` come from `prompt_sets.read`."""
    count = DEFAULT_COUNT if count is None else count
    max_rate = DEFAULT_MAX_RATE if max_rate is None else max_rate
    if not 1 <= count <= HIGHEST_COUNT:
        raise Invalid({"count": f"Use a whole number from 1 to {HIGHEST_COUNT:,}."})
    if not 1 <= max_rate <= HIGHEST_RATE:
        raise Invalid({"max_rate": f"Use a whole number from 1 to {HIGHEST_RATE:,}."})
    return Plan(environment, count, min(max_rate, environment.rate_limit or max_rate), prompts)


def start(actor: Actor, planned: Plan, *, confirmed: bool = False) -> Rehearsal:
    """It runs in the background. While the environment has one under way, another is a Conflict."""
    with _beginning(actor, planned, confirmed=confirmed) as rehearsal:
        long_work.start_here(rehearsal, performance.perform)
    return rehearsal


def claim(actor: Actor, planned: Plan, *, confirmed: bool = False) -> Rehearsal:
    """For a command, which then does the work in its own thread with `perform`."""
    with _beginning(actor, planned, confirmed=confirmed) as rehearsal:
        long_work.save_as_ours(rehearsal)
    return rehearsal


def perform(claimed: Rehearsal) -> None:
    long_work.perform(claimed, performance.perform)


@contextmanager
def _beginning(actor: Actor, planned: Plan, *, confirmed: bool) -> Iterator[Rehearsal]:
    environment = planned.environment
    actor.require(Right.to_work_on(environment.tier), environment.slug)
    if environment.why_closed:
        raise Refused(environment.why_closed)
    if missing := environment.revision.missing:
        raise Refused(f"{environment.slug} has no value for {', '.join(missing)}. Fill in its settings first.")
    if planned.needs_confirmation and not confirmed:
        raise Unconfirmed(f"{environment.slug} is a production environment. Confirm that you mean to rehearse on it.")
    long_work.end_abandoned()
    rehearsal = Rehearsal(
        environment=environment,
        revision=environment.revision,
        user=actor.name,
        count=planned.count,
        total=planned.count,
        max_rate=planned.max_rate,
        stage="Starting.",
    )
    rehearsal.actor, rehearsal.prompts = actor, planned.prompts
    try:
        with transaction.atomic():
            if _of(environment).filter(state__in=long_work.UNDER_WAY).exists():
                raise _under_way(environment)
            yield rehearsal
            detail = f"{rehearsal}: up to {counted(planned.count, 'request')}, {planned.max_rate:,} a minute at most"
            actor.record("rehearsal.started", environment.slug, detail)
    except IntegrityError:  # two began at the same moment
        raise _under_way(environment) from None


def _under_way(environment: Environment) -> Conflict:
    return Conflict(f"A rehearsal of {environment.slug} is under way. Wait for it, or stop it.")


def stop(actor: Actor, rehearsal: Rehearsal) -> None:
    """Whoever may start one may stop anybody's, since it loads the target. Stopping it twice changes nothing."""
    environment = rehearsal.environment
    actor.require(Right.to_work_on(environment.tier), environment.slug)
    with transaction.atomic():
        if long_work.stop(rehearsal, actor.name):
            actor.record("rehearsal.stopped", environment.slug, str(rehearsal))
    rehearsal.refresh_from_db()


def adopt_rate(actor: Actor, rehearsal: Rehearsal) -> int:
    """Make the safe rate the environment's rate limit, and return it."""
    environment, report = rehearsal.environment, rehearsal.report
    actor.require(Right.to_work_on(environment.tier), environment.slug)
    if not (report and report.safe_rate_per_minute):
        raise Conflict(f"{rehearsal} has measured no limit, so it has no rate to keep to.")
    if rehearsal.out_of_date:
        raise Conflict(f"{environment.slug} has been edited since this rehearsal. Rehearse again.")
    if later := replaced_by(rehearsal):
        raise Conflict(f"{later} has measured {environment.slug} since. Use what the later rehearsal found.")
    changes.set_scanner_options(actor, environment, rate_limit=report.safe_rate_per_minute)
    return report.safe_rate_per_minute


def find(number: int) -> Rehearsal:
    if rehearsal := Rehearsal.objects.select_related("environment", "revision").filter(pk=number).first():
        return rehearsal
    raise NotFound(f"There is no rehearsal {number}.")


def latest(environment: Environment) -> Rehearsal | None:
    """In any state, and of any revision."""
    return _of(environment).select_related("environment", "revision").order_by("-pk").first()


def measured(environment: Environment) -> Report | None:
    """The last finished report of the current revision. What it could not tell is taken from those before it."""
    done = finished(environment)
    reports = [report for _, report in done]
    if not reports:
        return None
    limited = with_safe_rate(done)
    rate = limited.report.safe_rate_per_minute if limited and limited.report else None
    multi_turn = next((report.multi_turn for report in reports if report.multi_turn is not None), None)
    return replace(reports[0], safe_rate_per_minute=rate, multi_turn=multi_turn)


def finished(environment: Environment) -> list[tuple[Rehearsal, Report]]:
    """Those of the current revision, the newest first."""
    done = _of(environment).filter(revision=environment.revision, state=long_work.State.DONE)
    rehearsals = done.select_related("environment", "revision").order_by("-pk")
    return [(rehearsal, report) for rehearsal in rehearsals if (report := rehearsal.report)]


def with_safe_rate(done: Sequence[tuple[Rehearsal, Report]]) -> Rehearsal | None:
    """Return the one of those `finished` whose safe rate still holds."""
    last = next((rehearsal for rehearsal, report in done if report.safe_rate_per_minute), None)
    return None if last is None or _replaced_among(done, last) else last


def replaced_by(rehearsal: Rehearsal) -> Rehearsal | None:
    """Return a later rehearsal that met a limit too, or went past this one's. One that stayed below it says nothing."""
    return _replaced_among(finished(rehearsal.environment), rehearsal)


def _replaced_among(done: Sequence[tuple[Rehearsal, Report]], rehearsal: Rehearsal) -> Rehearsal | None:
    if not (rehearsal.report and (safe := rehearsal.report.safe_rate_per_minute)):
        return None
    for other, report in done:
        went_past = int((report.reached_rate_per_minute or 0) * MARGIN) > safe
        if other.pk > rehearsal.pk and (report.safe_rate_per_minute or went_past):
            return other
    return None


def _of(environment: Environment) -> QuerySet[Rehearsal]:
    return Rehearsal.objects.filter(environment=environment)


def for_export(environment: Environment) -> Measured | None:
    report = measured(environment)
    return Measured(report.safe_rate_per_minute, report.multi_turn) if report else None
