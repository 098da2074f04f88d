"""One turn, from a prompt to a result: the attempts, the auth cache, the retries and the deadline."""

import signal
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

from probes.core.config import limits, values
from probes.core.config.settings import Config
from probes.core.diagnosis.evidence import End, Ending, Evidence
from probes.core.diagnosis.finding import confirmed
from probes.core.diagnosis.verdict import Outcome, Verdict, judge
from probes.core.errors import Invalid
from probes.core.sandbox import compiled
from probes.core.sandbox.launcher import Launcher, Worker, WorkerGone
from probes.core.turn import follow_ups, result
from probes.core.turn.authcache import Auth, AuthCache, MemoryAuthCache
from probes.core.turn.conversation import ConversationState
from probes.core.turn.events import HEARTBEAT, Event
from probes.core.turn.recorder import Forged, Recorder
from probes.core.turn.result import Attempt, Step
from probes.core.turn.retries import Retries
from probes.core.wire.exchange import Exchange
from probes.core.wire.redaction import Redactor
from probes.core.wire.token import Token

# A server learns that its client has gone on the second write, and Stop must take under a second.
_HEARTBEAT_SECONDS = 0.3
_CLAIM_POLL_SECONDS = 0.03


@dataclass(frozen=True)
class Ask:
    prompt: str
    attempts: int = 3
    timeout: float = limits.TURN_SECONDS
    fresh_token: bool = False
    auth_only: bool = False
    try_anonymous: bool = False  # afterwards, send the same request without its credentials

    def __post_init__(self) -> None:
        if len(self.prompt) > limits.PROMPT_CHARACTERS:
            raise Invalid({"prompt": f"The prompt is over the limit of {limits.PROMPT_CHARACTERS:,} characters."})


@dataclass(frozen=True)
class TurnResources:
    """What a turn borrows from the program that runs it."""

    launcher: Launcher
    cache: AuthCache = field(default_factory=MemoryAuthCache)
    allowlist: Sequence[str] = ()
    last_accepted: Callable[[], Token | None] = lambda: None
    stopping: threading.Event = field(default_factory=threading.Event)
    counts_expected: Callable[[], bool] = lambda: False  # whether the validated reply had token counts


class Turn:
    """Iterate `events()` to run it. Closing that iterator cancels the turn; `result` is set either way."""

    def __init__(
        self, config: Config, ask: Ask, around: TurnResources, conversation: ConversationState | None = None
    ) -> None:
        self.config, self.ask = config, ask
        self.conversation = conversation or ConversationState()
        self.redactor = Redactor(config.secrets)
        self.attempts: list[Attempt] = []
        self.anonymous: Exchange | None = None
        self.recorder: Recorder | None = None  # of the attempt that is under way
        self.verdict = Verdict(Outcome.CANCELLED)
        self.why_stopped = "Stop was pressed, or the client left."
        self.result = result.build(self.verdict, [], [])
        self._around = around
        self._steps: list[Step] = []
        self._log = ""
        self._began = self._said = self._attempt_began = time.monotonic()
        self._deadline = self._began + ask.timeout
        self._base = Evidence(
            Ending(End.CANCELLED),
            profile=config.script.profile,
            prompt=ask.prompt,
            continued=self.conversation.begun,
            vars={name: self.redactor.reply(value) for name, value in config.vars.items()},
            expect=config.expect,
            proxy=config.connection.proxy,
            padded_secrets=tuple(name for name, value in config.secrets.items() if values.is_padded(value)),
            secret_names=tuple(config.secrets),
        )
        self.redactor.learn_fields(self.conversation.session)

    def events(self) -> Generator[Event, None, None]:
        worker = None
        try:
            if refusal := self._refusal():
                self.verdict = refusal
            else:
                worker = self._around.launcher.take()
                for event in self._run(worker):
                    self._said = time.monotonic()
                    if event.kind == "step":
                        self._steps.append(cast(Step, event.data))
                    yield event
        except Exception:
            self.why_stopped = "ClippyOps itself failed while running it. Its log has the details."
            raise
        finally:
            if worker:
                self._around.launcher.give_back(worker)
            self._conclude()

    def evidence_of(self, recorder: Recorder) -> Evidence:
        evidence = recorder.evidence()
        output, source = (evidence.ending.output or "").strip(), self.config.script.source
        literal = not output or any(f"{quote}{output}{quote}" in source for quote in "'\"")
        accepted = self._around.last_accepted() if evidence.token else None
        counted = any(exchange.reading.usage for exchange in evidence.exchanges)
        expected = not counted and self._around.counts_expected()
        return replace(evidence, output_is_literal=literal, last_accepted=accepted, counts_expected=expected)

    def _refusal(self) -> Verdict | None:
        blank = not (self.ask.auth_only or self.ask.prompt.strip())
        self.conversation.blanks = self.conversation.blanks + 1 if blank else 0
        if blank:
            fact = "The prompt has no text." + " Three blank prompts end a conversation." * self.conversation.ended
            return Verdict(Outcome.INVALID_INJECTION, finding=confirmed("prompt_blank", fact))
        # An uploaded script may never reach the line that reads a key, so it is given its chance.
        if self.config.script.bundled and (problems := self.config.problems()):
            finding = confirmed("config_incomplete", *(f"{name}: {text}" for name, text in problems.items()))
            key = next(key for key in self.config.script.keys if key.name in problems)
            return Verdict(Outcome.ERROR, finding=replace(finding, setting=key.setting))
        return None

    def _run(self, worker: Worker) -> Iterator[Event]:
        config, retries, fresh = self.config, Retries(self.ask.attempts), self.ask.fresh_token
        worker.kill_at(self._deadline)
        worker.send(
            {
                **compiled.for_worker(config.script.source),
                "vars": dict(config.vars),
                "secrets": dict(config.secrets),
                "ca_bundle": config.connection.ca_bundle,
                "proxy": config.connection.proxy,
                "allowlist": list(self._around.allowlist),
                "deadline": self._deadline,
            }
        )
        while True:
            yield from self._attempt(worker, fresh=fresh)
            last = self.attempts[-1]
            evidence = yield from follow_ups.look_further(
                last.evidence, last.verdict, lambda url: self._aside(worker, {"do": "fetch", "url": url})
            )
            if evidence is not last.evidence:
                self.verdict = judge(evidence)
            retry = retries.after(evidence, self.verdict, self._deadline - time.monotonic())
            self.attempts[-1] = replace(
                last, evidence=evidence, verdict=self.verdict, wait=retry.wait if retry else None
            )
            if not retry:
                break
            cause = self.verdict.finding.cause if self.verdict.finding else "unknown"
            self.verdict, fresh = Verdict(Outcome.CANCELLED), False
            yield self._step(
                "retry", f"{cause}: " + ("renewing the token" if retry.renew else f"waiting {retry.wait:g} s")
            )
            yield Event("retry", {"cause": cause, "wait": retry.wait, "renew": retry.renew})
            yield from self._pause(retry.wait)
        if self.ask.try_anonymous and (main := self.verdict.main) and main.carries_prompt and main.can_be_anonymous:
            order = {"do": "anonymous", "id": main.id, "without": main.credential_headers}
            self.anonymous = (yield from self._aside(worker, order)) if main.status else None

    def _attempt(self, worker: Worker, *, fresh: bool) -> Iterator[Event]:
        cache, talk = self._around.cache, self.conversation
        self._attempt_began = time.monotonic()
        auth = None if fresh else (yield from self._cached_auth())
        recorder = self.recorder = Recorder(self._base, self.redactor, self._began, auth)
        worker.send(
            {
                "do": "attempt",
                "prompt": self.ask.prompt,
                "previous": talk.messages,
                "auth": auth,
                "auth_only": self.ask.auth_only,
                "session": talk.session,
                "first_turn": not talk.begun,
            }
        )
        if auth is not None:
            yield self._step("token", "cached")
        for event in self._listen(worker, recorder):
            if event.kind == "step" and event.data["name"] == "token" and recorder.auth is not None:
                cache.put(recorder.auth, recorder.auth_ttl or 0)
            yield event
        cache.release()
        self._record(recorder)
        refused = self.verdict.main and self.verdict.main.status == 401
        if recorder.auth is not None and (refused or self.attempts[-1].evidence.ending.kind is End.AUTH_ERROR):
            cache.drop()
        yield from recorder.rest()

    def _cached_auth(self) -> Generator[Event, None, Auth | None]:
        cache = self._around.cache
        while self.config.script.authenticates and time.monotonic() < self._deadline:
            if (auth := cache.get()) is not None or cache.claim() or self._around.stopping.is_set():
                return auth
            yield from self._pause(_CLAIM_POLL_SECONDS)
        return None

    def _listen(self, worker: Worker, recorder: Recorder) -> Iterator[Event]:
        """Relay a worker's reports until its order ends, one way or another."""
        try:
            while recorder.ending is None:
                if self._around.stopping.is_set():
                    recorder.ending = Ending(End.CANCELLED, recorder.hook)
                    return
                yield from [event for line in worker.receive() for event in recorder.take(line)] or self._heartbeat()
        except Forged:
            recorder.ending = Ending(End.CRASHED, recorder.hook, "The script wrote to the runtime's own channel.")
        except WorkerGone as gone:
            if time.monotonic() >= self._deadline:
                recorder.end_at_deadline(f"The turn reached its deadline of {self.ask.timeout:g} s.")
            else:
                recorder.ending = _ending_by_exit(gone.status, recorder.hook)

    def _aside(self, worker: Worker, order: dict[str, Any]) -> Generator[Event, None, Exchange | None]:
        recorder = Recorder(self._base, self.redactor, self._began, None)
        worker.send(order)
        yield from self._listen(worker, recorder)
        return next(iter(recorder.evidence().exchanges), None)

    def _pause(self, seconds: float) -> Iterator[Event]:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0 and not self._around.stopping.wait(min(left, 0.1)):
            yield from self._heartbeat()

    def _heartbeat(self) -> list[Event]:
        return [HEARTBEAT] if time.monotonic() - self._said >= _HEARTBEAT_SECONDS else []

    def _step(self, name: str, detail: str = "") -> Event:
        return Event("step", {"name": name, "at": self._elapsed(time.monotonic()), "detail": detail})

    def _elapsed(self, moment: float) -> float:
        return round((moment - self._began) * 1000, 1)

    def _record(self, recorder: Recorder) -> None:
        evidence, self.recorder = self.evidence_of(recorder), None
        self.verdict = judge(evidence)
        self._log += recorder.log
        token = "" if recorder.auth is None else "cached" if recorder.auth_ttl is None else "fresh"
        times = self._elapsed(self._attempt_began), self._elapsed(time.monotonic())
        self.attempts.append(Attempt(evidence, self.verdict, token, *times))
        # A failed first turn keeps no session, so that its retry does not repeat the prompt in it.
        talk = self.conversation
        if not self.ask.auth_only and (talk.begun or self.verdict.outcome is not Outcome.ERROR):
            talk.session, talk.begun = talk.session if recorder.session is None else recorder.session, True

    def _conclude(self) -> None:
        if self.recorder:
            self._record(self.recorder)
        verdict = self.verdict
        self._steps.append(Step(name="end", at=self._elapsed(time.monotonic()), detail=str(verdict.outcome)))
        self.result = result.build(verdict, self.attempts, self._steps)
        if verdict.outcome is Outcome.CANCELLED:
            self.result["stopped"] = (
                "ClippyOps was shutting down." if self._around.stopping.is_set() else self.why_stopped
            )
        cut = "\n[cut]" * (len(self._log) > limits.LOG_CHARACTERS)
        self.result["log"] = self.redactor.scrub(self._log, limits.LOG_CHARACTERS) + cut
        output = self.result["adapter_output"]
        if output and output != verdict.reply:  # not a reply, so it may quote part of a token
            self.result["adapter_output"] = self.redactor.scrub(output, limits.STORED_CHARACTERS)
        if verdict.reply:
            self.conversation.messages += [("user", self.ask.prompt), ("assistant", verdict.reply)]
        self._around.cache.release()


def _ending_by_exit(status: int | None, hook: str) -> Ending:
    if status is None:
        return Ending(
            End.RUNNER_LOST, hook, "The process that runs adapters was killed. The next probe starts another."
        )
    if status == -signal.SIGXCPU:
        return Ending(End.BUSY_AT_DEADLINE, hook, f"The script used up its {limits.CPU_SECONDS} s of CPU time.")
    how = f"exited with status {status}" if status >= 0 else f"was killed by signal {-status}"
    return Ending(End.CRASHED, hook, f"The script's process {how}.")
