"""A rehearsal's line to a real target: each question is a probe, on a thread of its own."""

import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from typing import cast

from django.db import connection

from probes.core.diagnosis.catalogue import CAUSES, Cause, Step
from probes.core.diagnosis.verdict import Outcome
from probes.core.errors import Refused
from probes.core.reader.faults import seconds_in_retry_after
from probes.core.turn.attempts import Ask
from probes.core.turn.result import AttemptResult, Result, went_without_token
from probes.core.wire.token import Token
from probes.db.long_work import Progress
from probes.environments import lookup
from probes.environments.models import Environment
from probes.runs.probes import capacity, start
from probes.scans.endpoint import pace
from probes.scans.rehearsals.models import Rehearsal
from probes.scans.rehearsals.pacer import Answer, Fate, Question

_TICK_SECONDS = 0.25
_RATE_LIMITS = ("rate_limited", "model_rate_limited")


class ProbeLine:
    def __init__(self, rehearsal: Rehearsal, progress: Progress, tick: Callable[[], None]) -> None:
        self.last_token: Token | None = None
        self._rehearsal, self._progress, self._tick = rehearsal, progress, tick
        self._began = self._checked = time.monotonic()
        self._threads = ThreadPoolExecutor(capacity.slots_of_a_rehearsal(), "rehearsal")
        self._finished: queue.SimpleQueue[Future[Answer | None]] = queue.SimpleQueue()
        self._closing = threading.Event()

    def now(self) -> float:
        return time.monotonic() - self._began

    def send(self, question: Question) -> None:
        environment = self._environment()
        if environment.rate_limit:  # scanners may be using a part of it
            self._progress.wait(pace.reserve(environment))
        self._threads.submit(self._probe, environment, question).add_done_callback(self._finished.put)

    def receive(self, seconds: float) -> Answer | None:
        """It may return nothing early. This is also where a stop or an edit is noticed during a wait."""
        if time.monotonic() - self._checked >= 1:
            self._checked = time.monotonic()
            self._environment()
            self._tick()
        self._progress.raise_if_stopped()
        try:
            return self._finished.get(timeout=min(seconds, _TICK_SECONDS)).result()
        except queue.Empty:
            return None

    def close(self) -> list[Answer]:
        """Cancel the probes that are under way, and return the answers that nobody has received."""
        self._closing.set()
        self._threads.shutdown()
        rest = [self._finished.get() for _ in range(self._finished.qsize())]
        return [answer for future in rest if not future.exception() and (answer := future.result())]

    def _environment(self) -> Environment:
        self._progress.raise_if_stopped()
        environment = lookup.environment(self._rehearsal.environment.slug)
        if environment.why_closed:
            raise Refused(environment.why_closed)
        if environment.current_id != self._rehearsal.revision_id:
            raise Refused(f"{environment.slug} was edited while it ran.")
        if capacity.here().stopping.is_set():
            raise Refused("ClippyOps was shutting down.")
        return environment

    def _probe(self, environment: Environment, question: Question) -> Answer | None:
        if self._closing.is_set():
            return None
        options = start.Options(confirmed=True, talk=question.talk)
        try:
            run = start.rehearse(self._rehearsal.actor, environment, Ask(question.text, attempts=1), options)
            result = self._follow(run, question)
        finally:
            connection.close()
        if result["token"]:
            self.last_token = Token(**result["token"])
        answer = _answer_to(question, result)
        return replace(answer, probe=run.probe.pk)

    def _follow(self, run: start.Run, question: Question) -> Result:
        """With one attempt, the only retry is the one with a new token."""
        with closing(run):
            for event in run:
                if event.kind == "result":
                    return cast(Result, event.data)
                if self._closing.is_set():
                    run.close("Its rehearsal ended.")
                elif event.kind == "retry" and not question.may_retry:
                    run.close("It was not tried again, because its rehearsal had reached its count.")
        result = run.probe.result
        assert result is not None
        return result


def _answer_to(question: Question, result: Result) -> Answer:
    attempts = result["attempts"]
    code = result["diagnosis"]["cause"] if result["diagnosis"] else ""
    if result["outcome"] == Outcome.CANCELLED and attempts:
        code = attempts[-1]["cause"] or ""
    cause, wait = CAUSES.get(code), _retry_after(attempts)
    fate = Fate.FAILED
    if result["outcome"] in (Outcome.OK, Outcome.BLOCKED) or code == "tool_call_only":
        fate = Fate.REPLIED
    elif code in _RATE_LIMITS or wait is not None:
        fate = Fate.REFUSED
    # A kept token that was refused, with no room left to try a new one, says nothing of the credentials.
    untried = result["outcome"] == Outcome.CANCELLED and bool(attempts) and attempts[-1]["token"] == "cached"
    token = attempts[-1]["token"] or "" if attempts and not went_without_token(result) else ""
    if len(attempts) > 1 and attempts[0]["token"] == "cached":
        token = "refused"
    fatal = cause and not untried and _stops_everything(cause, result["status"], provoking=question.provoking)
    return Answer(
        question,
        fate,
        (result["timings"]["total_ms"] or 0) / 1000,
        result["outcome"],
        code or result["outcome"],
        requests=max(1, sum(map(_requests, attempts))),
        tries=len(attempts),
        retry_after=None if fate is Fate.REPLIED else wait,
        blames_prompt=bool(cause and cause.belongs_to_one_prompt),
        fatal=f"{cause.summary} {cause.fix} ({cause.code})" if cause and fatal else "",
        token=token,
        result=None if question.under_load else result,
    )


def _stops_everything(cause: Cause, status: int | None, *, provoking: bool) -> bool:
    """A firewall can answer an odd prompt with a login page, a 403 or a 404. The plain prompt after it will tell."""
    whatever_the_prompt = cause.step is Step.TOKEN or cause.code == "quota_exhausted" or status == 401
    return cause.stops_every_prompt and (whatever_the_prompt or not provoking)


def _requests(attempt: AttemptResult) -> int:
    """A script may repeat its request by itself. Those for a token or a session go to other addresses."""
    exchanges = [exchange for exchange in attempt["exchanges"] if exchange["hook"] != "authenticate"]
    chat = [(exchange["method"], exchange["url"]) for exchange in exchanges if exchange["main"]]
    return sum((exchange["method"], exchange["url"]) in chat for exchange in exchanges)


def _retry_after(attempts: list[AttemptResult]) -> float | None:
    main = [exchange for attempt in attempts[-1:] for exchange in attempt["exchanges"] if exchange["main"]]
    values = [value for exchange in main for name, value in exchange["headers"] if name.lower() == "retry-after"]
    return seconds_in_retry_after(values[0]) if values else None
