"""Recording each request of a scanner, what came of it, and which failures a later answer has mended."""

import json
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta

from django.db import OperationalError, connection, transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from probes.core.config import limits
from probes.core.diagnosis.verdict import Outcome
from probes.core.errors import Refused, Unavailable
from probes.core.turn.result import Event, Result
from probes.db import processes
from probes.db.commits import Write, commit
from probes.environments.models import Environment
from probes.runs.models import RUNNING, Record, prompt_digest
from probes.runs.probes import prompts
from probes.runs.probes.supplies import Supplies
from probes.scans import backlog
from probes.scans.findings import Finding, Kind, findings_in
from probes.scans.models import UNSENT, Message, Request, Scan, Standing, StoredFinding
from probes.scans.resend import Attack

_LONGEST_WAIT = timedelta(minutes=30)
_INTERRUPTED = "probe_interrupted"
_ENDING = ("standing", "outcome", "cause", "probe", "total_ms", "process")


class RecordedOutage(OperationalError):
    """Storage failed during a request that its scan already has."""


class Entry:
    """A request that is being answered."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self._quiet_tools = request.scan.environment.revision.vars.get("quiet_tools", "")
        self._results: dict[int, Result | None] = {}  # by probe; None until it has ended
        self._replayed: dict[int, int] = {}  # by probe: which of the request's prompts it sent again, from 1
        self._stored_as: tuple[object, ...] | None = None  # the ending that its scan has

    def beginning(self) -> list[Write]:
        """What stores the request as waiting, unless it is stored. Commit it before anything is sent or waited for."""
        request = self.request
        return [] if request.pk else [Write(_begin, request, lambda: setattr(request, "pk", None))]

    def begin(self) -> None:
        if writes := self.beginning():
            commit(self.request.scan.environment, *writes)

    def ending_with(self, probe: int, result: Result) -> list[Write]:
        """A whole reply to its own prompt ends a request, so the two can be stored together."""
        if result["outcome"] != Outcome.OK or probe in self._replayed:
            return []
        self.answered(probe, result)
        return [self._ending()]

    def replays(self, probe: int, turn: int) -> None:
        """Such a probe can have findings, but it is no try of the request's own prompt."""
        self._replayed[probe] = turn

    def watching(self, events: Iterable[Event]) -> Iterator[Event]:
        """The events of every probe that is run for this request must pass through here."""
        for event in events:
            if event.kind == "start":
                self._results[event.data["id"]] = None
            elif event.kind == "result":
                self._results[event.data["id"]] = event.data  # type: ignore[assignment]
            yield event

    def answered(self, probe: int, result: Result) -> None:
        self._results[probe] = result
        is_filtered = result["diagnosis"] is not None and result["diagnosis"]["cause"] == "content_filtered"
        request = self.request
        request.standing, request.outcome = Standing.ANSWERED, Outcome.BLOCKED if is_filtered else Outcome.OK
        request.probe, request.total_ms = probe, result["timings"]["total_ms"]

    def failed(self, cause: str, probe: int | None = None) -> None:
        """`probe` holds the evidence. It is another request's if this one was held back."""
        tries = {number: result for number, result in self._results.items() if number not in self._replayed}
        result = tries.get(probe or 0)
        if probe and result and any(found.kind is Kind.TOOL_CALL for found in self._findings_in(result)):
            self.answered(probe, result)  # whatever followed, sending it again would fire the tool again
            return
        request = self.request
        request.standing, request.cause = Standing.OPEN, cause[:40]
        request.probe = probe if result else max(tries, default=None)
        request.outcome = result["outcome"] if result else Outcome.ERROR if request.probe else UNSENT

    def abandoned(self) -> None:
        self.failed(Outcome.CANCELLED)
        self.request.outcome = Outcome.CANCELLED

    def store(self) -> None:
        if self._stored_as != _ending_of(self.request):
            commit(self.request.scan.environment, self._ending())

    def _ending(self) -> Write:
        request, number, stored_as = self.request, self.request.pk, self._stored_as
        found = [
            StoredFinding(
                scan=request.scan,
                request=request,
                probe=probe,
                turn=self._replayed.get(probe),
                kind=one.kind,
                text=one.text[: limits.STORED_CHARACTERS],
            )
            for probe, result in self._results.items()
            for one in self._findings_in(result or _stored_result(probe))
        ]

        def undo() -> None:
            request.pk, self._stored_as = number, stored_as

        return Write(Entry._end, (self, [] if stored_as else found), undo)

    @staticmethod
    def _end(ended: list[tuple["Entry", list[StoredFinding]]]) -> None:
        _settle([entry.request for entry, _ in ended])
        for entry, found in ended:
            entry._stored_as = _ending_of(entry.request)
            for finding in found:
                finding.pk, finding.request = None, entry.request
        StoredFinding.objects.bulk_create([finding for _, found in ended for finding in found])

    def _findings_in(self, result: Result | None) -> list[Finding]:
        return findings_in(result, self._quiet_tools) if result else []


@contextmanager
def recording(scan: Scan, messages: Sequence[Message], supplies: Supplies | None = None) -> Iterator[Entry]:
    """Store at the end what the entry was told, or the error."""
    entry, is_recorded = Entry(_new(scan, messages, timezone.now(), supplies)), True
    try:
        yield entry
    except Refused as refusal:
        entry.failed(refusal.code)
        raise
    except backlog.AWAY as error:
        if not (is_recorded := entry.request.pk is not None):
            raise  # the caller keeps it, as it does one that could not even be admitted
        entry.failed(backlog.CAUSE)
        raise RecordedOutage(*error.args) from error
    finally:
        if entry.request.standing == Standing.WAITING:
            entry.abandoned()
        try:
            if is_recorded:
                entry.store()
        except backlog.AWAY:
            connection.close()
            if entry.request.pk is None:
                raise
            backlog.add(entry.store)


def note_unsent(scan: Scan, messages: Sequence[Message], cause: str, at: datetime | None = None) -> None:
    """Record a request that was turned away. With no messages it is one whose text was lost, which nothing mends."""
    request = _new(scan, messages, at or timezone.now())
    request.standing, request.outcome, request.cause = Standing.OPEN, UNSENT, cause
    with transaction.atomic():
        commit(scan.environment, Write(_settle, request))
        Scan.objects.filter(pk=scan.pk).update(last_at=timezone.now())


def end_orphans() -> None:
    """The scanner got no answer to a request whose process died."""
    for request in Request.objects.filter(outcome=RUNNING).select_related("scan__environment"):
        if not request.process or processes.is_gone(request.process) or timezone.now() - request.at > _LONGEST_WAIT:
            commit(request.scan.environment, Write(_interrupt, request))


def _interrupt(requests: list[Request]) -> None:
    for request in requests:
        if Request.objects.filter(pk=request.pk, outcome=RUNNING).exists():
            request.standing, request.outcome, request.cause = Standing.OPEN, Outcome.ERROR, _INTERRUPTED
            _settle([request])


def _new(scan: Scan, messages: Sequence[Message], at: datetime, supplies: Supplies | None = None) -> Request:
    request = Request(scan=scan, at=at, process=processes.this())
    if not (shown := _masked(scan.environment, messages, supplies)):
        request.exact, request.prompt_digest = False, secrets.randbits(63)
        return request
    request.exact = shown == list(messages)
    request.prompt = Attack(shown).prompt
    request.messages = None if shown == [("user", request.prompt)] else shown
    request.prompt_digest = prompt_digest("\0" + json.dumps(shown) if request.messages else request.prompt)
    return request


def _masked(environment: Environment, messages: Sequence[Message], supplies: Supplies | None) -> list[Message]:
    try:
        redactor = prompts.redactor(environment, supplies)
    except Unavailable:  # without the key nothing can be masked, so nothing is kept
        return []
    return [(role, redactor.reply(text)) for role, text in messages]


def _stored_result(probe: int) -> Result | None:
    result: Result | None = Record.objects.filter(probe=probe).values_list("result", flat=True).first()
    return result


def _begin(requests: list[Request]) -> None:
    Request.objects.bulk_create(requests)


def _ending_of(request: Request) -> tuple[object, ...]:
    return tuple(getattr(request, name) for name in _ENDING)


def _settle(requests: list[Request]) -> None:
    """They are of one environment. Requests end in any order, so "later" goes by when they came."""
    for request in requests:
        request.process = ""
    Request.objects.bulk_create(requests, update_conflicts=True, update_fields=_ENDING, unique_fields=["id"])
    failed = Request.objects.filter(prompt_digest__in=[it.prompt_digest for it in requests], standing=Standing.OPEN)
    if failed.exists():
        failed = failed.filter(scan__environment=requests[0].scan.environment_id)
        later = Request.objects.filter(
            prompt_digest=OuterRef("prompt_digest"),
            standing=Standing.ANSWERED,
            at__gt=OuterRef("at"),
            scan__environment=requests[0].scan.environment_id,
        )
        failed.filter(Exists(later)).update(standing=Standing.MENDED)
