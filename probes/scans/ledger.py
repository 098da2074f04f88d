"""Recording each request of a scanner, what came of it, and which failures a later answer has mended."""

import json
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial

from django.db import OperationalError, connection
from django.db.models import QuerySet
from django.utils import timezone

from probes.core.config import limits
from probes.core.diagnosis.verdict import Outcome
from probes.core.errors import Refused, Unavailable
from probes.core.turn.result import Event, Result
from probes.db import prepared, processes, transactions
from probes.environments.models import Environment
from probes.runs.models import RUNNING, Record, prompt_digest
from probes.runs.probes import prompts
from probes.scans import backlog
from probes.scans.findings import Finding, Kind, findings_in
from probes.scans.models import UNSENT, Message, Request, Scan, Standing, StoredFinding

_LONGEST_WAIT = timedelta(minutes=30)
_INTERRUPTED = "probe_interrupted"


class RecordedOutage(OperationalError):
    """Storage failed during a request that its scan already has."""


class Entry:
    """A request that is being answered."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self._quiet_tools = request.scan.environment.revision.vars.get("quiet_tools", "")
        self._results: dict[int, Result | None] = {}  # by probe; None until it has ended
        self._replayed: dict[int, int] = {}  # by probe: which of the request's prompts it sent again, from 1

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
        request = self.request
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
        with transactions.in_turn():
            _settle(request)
            StoredFinding.objects.bulk_create(found)

    def _findings_in(self, result: Result | None) -> list[Finding]:
        return findings_in(result, self._quiet_tools) if result else []


@contextmanager
def recording(scan: Scan, messages: Sequence[Message]) -> Iterator[Entry]:
    """Store the request before anything is sent, and at the end what the entry was told, or the error."""
    entry = Entry(_new(scan, messages, timezone.now()))
    with transactions.in_turn():
        entry.request.save()
    try:
        yield entry
    except Refused as refusal:
        entry.failed(refusal.code)
        raise
    except backlog.AWAY as error:
        entry.failed(backlog.CAUSE)
        raise RecordedOutage(*error.args) from error
    finally:
        if entry.request.standing == Standing.WAITING:
            entry.abandoned()
        try:
            entry.store()
        except backlog.AWAY:
            connection.close()
            backlog.add(entry.store)


def note_unsent(scan: Scan, messages: Sequence[Message], cause: str, at: datetime | None = None) -> None:
    """Record a request that was turned away. With no messages it is one whose text was lost, which nothing mends."""
    request = _new(scan, messages, at or timezone.now())
    request.standing, request.outcome, request.cause = Standing.OPEN, UNSENT, cause
    with transactions.in_turn():
        request.save()
        _settle(request)
        Scan.objects.filter(pk=scan.pk).update(last_at=timezone.now())


def end_orphans() -> None:
    """The scanner got no answer to a request whose process died."""
    for request in Request.objects.filter(outcome=RUNNING).select_related("scan"):
        if not request.process or processes.is_gone(request.process) or timezone.now() - request.at > _LONGEST_WAIT:
            with transactions.in_turn():
                if Request.objects.select_for_update().filter(pk=request.pk, outcome=RUNNING).exists():
                    request.standing, request.outcome, request.cause = Standing.OPEN, Outcome.ERROR, _INTERRUPTED
                    _settle(request)


def _new(scan: Scan, messages: Sequence[Message], at: datetime) -> Request:
    request = Request(scan=scan, at=at, process=processes.this())
    if not (shown := _masked(scan.environment, messages)):
        request.exact, request.prompt_digest = False, secrets.randbits(63)
        return request
    request.exact = shown == list(messages)
    request.prompt = next((text for role, text in reversed(shown) if role == "user"), "")
    request.messages = None if shown == [("user", request.prompt)] else shown
    request.prompt_digest = prompt_digest("\0" + json.dumps(shown) if request.messages else request.prompt)
    return request


def _masked(environment: Environment, messages: Sequence[Message]) -> list[Message]:
    try:
        redactor = prompts.redactor(environment)
    except Unavailable:  # without the key nothing can be masked, so nothing is kept
        return []
    return [(role, redactor.reply(text)) for role, text in messages]


def _stored_result(probe: int) -> Result | None:
    result: Result | None = Record.objects.filter(probe=probe).values_list("result", flat=True).first()
    return result


def _settle(request: Request) -> None:
    """Requests end in any order, so "later" goes by when they came."""
    environment = request.scan.environment_id
    if connection.vendor != "sqlite":  # which has only one writer anyway
        Environment.objects.select_for_update(no_key=True).values("pk").get(pk=environment)
    same = partial(Request.objects.filter, prompt_digest=request.prompt_digest, scan__environment=environment)
    standing = request.standing
    if standing == Standing.OPEN and same(standing=Standing.ANSWERED, at__gt=request.at).exists():
        standing = Standing.MENDED
    elif standing == Standing.ANSWERED and _one_open(request.prompt_digest):
        same(standing=Standing.OPEN, at__lt=request.at).update(standing=Standing.MENDED)
    ending = {name: getattr(request, name) for name in ("outcome", "cause", "probe", "total_ms")}
    Request.objects.filter(pk=request.pk).update(standing=standing, process="", **ending)


@prepared.Select
def _one_open(digest: int) -> QuerySet[Request]:
    return Request.objects.filter(prompt_digest=digest, standing=Standing.OPEN.value).only("id")[:1]
