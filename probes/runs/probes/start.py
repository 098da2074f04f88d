"""Starting a probe, a validation, a drill or a test of credentials on a stored environment."""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import timedelta
from typing import cast

from django.conf import settings
from django.utils import timezone

from probes.audit.actors import Actor, Right
from probes.core.drill import guard_offer, run
from probes.core.drill.report import Report
from probes.core.errors import Refused, Unconfirmed
from probes.core.sandbox.launcher import Launcher
from probes.core.scripts.script import Script
from probes.core.turn import validation
from probes.core.turn.attempts import Ask, Turn, TurnResources
from probes.core.turn.conversation import ConversationState
from probes.core.turn.result import Event, Result
from probes.core.turn.tokens import MemoryAuthCache
from probes.db import processes
from probes.db.commits import Write
from probes.db.transactions import lend_connection, optional
from probes.environments.models import CachedAuth, Environment, Revision
from probes.environments.tokens import StoredAuthCache
from probes.runs.models import SCHEDULE_USER, Conversation, Drill, Kind, Probe, ProbeResult
from probes.runs.probes import capacity, conversations, store, tokens
from probes.runs.probes.supplies import Supplies

_GRACE = timedelta(seconds=60)


@dataclass(frozen=True)
class Options:
    confirmed: bool = False  # prod, and a draft script, need this
    conversation: Conversation | None = None
    talk: ConversationState | None = None  # history that no stored conversation holds
    draft: Script | None = None
    launcher: Launcher | None = None
    scan: int | None = None  # the scan that it belongs to
    supplies: Supplies | None = None  # those that it shares with other probes
    auth: CachedAuth | None = None  # the cached token, if the caller has just read it
    # The caller's own writes, for the transactions that store the probe's beginning, and its end unless it is stopped.
    with_beginning: Sequence[Write] = ()
    with_end: Callable[[int, Result], Sequence[Write]] = lambda probe, result: ()


def probe(actor: Actor, environment: Environment, ask: Ask, options: Options) -> "Run":
    return _start(actor, environment, Kind.DRAFT if options.draft else Kind.PROBE, ask, options)


def rehearse(actor: Actor, environment: Environment, ask: Ask, options: Options) -> "Run":
    return _start(actor, environment, Kind.REHEARSAL, ask, options)


def validate(actor: Actor, environment: Environment, options: Options) -> "Run":
    return _start(actor, environment, Kind.VALIDATION, validation.ASK, options)


def drill(actor: Actor, environment: Environment, options: Options) -> "Run":
    """The real turn is a probe like any other. Once the run has ended, it has the drill's `report`."""
    return _start(actor, environment, Kind.DRAFT if options.draft else Kind.PROBE, run.ASK, options)


def try_credentials(actor: Actor, environment: Environment, options: Options) -> "Run":
    actor.require(Right.to_work_on(environment.tier), environment.slug)
    if not environment.revision.script.authenticates:
        raise Refused("This adapter has no authenticate function, so it has no token to test. Validate instead.")
    return _start(actor, environment, Kind.CREDENTIALS, Ask("", attempts=1, fresh_token=True, auth_only=True), options)


def _start(actor: Actor, environment: Environment, kind: Kind, ask: Ask, options: Options) -> "Run":
    _admit(actor, environment, options)
    give_back = _take_slot(actor, kind)
    try:
        row, turn = _prepare(actor, environment, kind, ask, options)
        store.begin(row, ask.prompt, options.with_beginning)
    except BaseException:
        give_back()
        raise
    return Run(row, turn, options, give_back)


def _take_slot(actor: Actor, kind: Kind) -> Callable[[], None]:
    """Return the function that gives it back."""
    if actor.name == SCHEDULE_USER:  # the scheduler has slots of its own
        return lambda: None
    here, rehearsing = capacity.here(), kind == Kind.REHEARSAL
    here.take(rehearsing=rehearsing)
    return lambda: here.give_back(rehearsing=rehearsing)


def _prepare(actor: Actor, environment: Environment, kind: Kind, ask: Ask, options: Options) -> tuple[Probe, Turn]:
    here, revision = capacity.here(), environment.revision
    supplies = options.supplies or Supplies(environment, kind, options.scan, options.draft)
    config = supplies.config()
    resources = TurnResources(
        options.launcher or here.launcher,
        MemoryAuthCache() if options.draft else StoredAuthCache(revision, options.auth),
        settings.ALLOWED_NETWORKS,
        supplies.last_accepted,
        here.stopping,
        supplies.expects_counts,
        supplies.issued,
        lambda: _why_closed(environment),
        revision=None if options.draft else revision.pk,
        redactor_for=supplies.redactor_for,
    )
    stored = options.conversation
    turn = Turn(config, ask, resources, conversations.resume(actor, environment, stored) if stored else options.talk)
    row = Probe(
        environment=environment,
        revision=revision,
        conversation=stored,
        kind=kind,
        scan=options.scan,
        user=actor.name,
        prompt=turn.redactor.reply(ask.prompt),
        process=processes.this(),
        due_at=timezone.now() + timedelta(seconds=ask.timeout) + _GRACE,
    )
    return row, turn


@optional("")
def _why_closed(environment: Environment) -> str:
    return Environment.objects.get(pk=environment.pk).why_closed


def _admit(actor: Actor, environment: Environment, options: Options) -> None:
    actor.require(Right.ADMINISTER if options.draft else Right.to_work_on(environment.tier), environment.slug)
    if environment.why_closed:
        raise Refused(environment.why_closed)
    if environment.tier == "prod" and not options.confirmed:
        raise Unconfirmed(f"{environment.slug} is a production environment. Confirm that you mean to probe it.")
    if options.draft:
        if environment.revision.stored_secrets and not options.confirmed:
            raise Unconfirmed(f"This script would be given the secrets of {environment.slug}. Confirm that.")
        actor.record("adapter.tried", environment.slug, f"{options.draft.name}, SHA-256 {options.draft.digest}")


class Run:
    """A probe that has a row and a slot. Iterate it to run it, and always close it; closing early cancels it."""

    def __init__(self, row: Probe, turn: Turn, options: Options, give_back_slot: Callable[[], None]) -> None:
        self.probe = row
        self.report: Report | None = None  # of the drill that this run made
        self._options, self._give_back_slot = options, give_back_slot
        self._launcher = options.launcher or capacity.here().launcher
        self._turn = turn
        self._events = self._run()
        self._first = next(self._events)  # inside its `try` from here on, so that closing always tidies up

    def __iter__(self) -> Iterator[Event]:
        yield self._first
        yield from self._events

    def close(self, why: str = "") -> None:
        self._turn.why_stopped = why or self._turn.why_stopped
        self._events.close()

    def wait(self, watch: Callable[["Run"], Iterator[Event]] = iter) -> ProbeResult:
        """Return the result. The events pass through `watch`, which cancels the probe by raising."""
        with closing(self):
            return next(cast(ProbeResult, event.data) for event in watch(self) if event.kind == "result")

    @property
    def for_scanner(self) -> str:
        """Once the run has ended, the text that a scanner is to get."""
        return self._turn.said.for_scanner

    def guard(self) -> guard_offer.Offer | None:
        """Return what can be offered for a script that this run's drill failed."""
        if not self.report:
            return None
        return guard_offer.offer(self._turn, self.report, self._launcher)

    def _run(self) -> Generator[Event, None, None]:
        is_validation = self.probe.kind == Kind.VALIDATION
        validator = validation.Validator(self._turn, self._drill_check) if is_validation else None
        along: Sequence[Write] = ()
        try:
            yield Event("start", {"id": self.probe.pk})
            with closing((validator or self._turn).events()) as events:
                for event in events:
                    if event.kind != "delta":
                        lend_connection()
                    yield event
            if self._turn.ask is run.ASK:
                self._drill()
            along = self._options.with_end(self.probe.pk, self._turn.result)
        finally:
            self._give_back_slot()
            result = store.finish(self.probe, self._turn, validator, self.report, along)
            if self._options.supplies:
                self._options.supplies.forget_what_changed(self._turn)
            tokens.note_requests(self.probe, result)
        yield Event("result", result)

    def _drill(self) -> Report:
        self.report = run.drill_turn(self._turn, self._launcher)
        return self.report

    def _drill_check(self) -> validation.Check:
        """A revision never changes, so one drill holds for all its validations."""
        if report := _drilled(self.probe.revision):
            return run.as_check(report)
        began = time.monotonic()
        return run.as_check(self._drill(), round((time.monotonic() - began) * 1000, 1))


@optional(None)
def _drilled(revision: Revision) -> Report | None:
    earlier = Drill.objects.standing_for(revision)
    return earlier.report if earlier and earlier.judged else None
