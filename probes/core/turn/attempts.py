"""One turn, from a prompt to a result: the attempts, the auth cache, the retries and the deadline."""

import signal
import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

from probes.core.config import limits, values
from probes.core.config.settings import Config
from probes.core.diagnosis.evidence import SIGNALS, End, Ending, Evidence
from probes.core.diagnosis.finding import confirmed
from probes.core.diagnosis.verdict import Outcome, Verdict, judge
from probes.core.errors import Invalid
from probes.core.reader.output import COUNTS_EXPECTED, TOKEN_COUNTS_VAR
from probes.core.reader.reading import ToolCall
from probes.core.sandbox.launcher import Launcher, Worker, WorkerGone
from probes.core.text import excerpt
from probes.core.turn import follow_ups, result, tokens
from probes.core.turn.conversation import ConversationState
from probes.core.turn.recorder import Forged, Recorder
from probes.core.turn.result import HEARTBEAT, Attempt, Event, Step
from probes.core.turn.retries import Retries
from probes.core.turn.said import Said, said_in
from probes.core.turn.tokens import Auth, AuthCache, IssuedTokens, MemoryAuthCache, MemoryIssuedTokens
from probes.core.wire.exchange import Exchange
from probes.core.wire.redaction import Redactor
from probes.core.wire.token import Token

# A server learns that its client has gone on the second write, and Stop must take under a second.
_HEARTBEAT_SECONDS = 0.3
_CLAIM_POLL_SECONDS = 0.03
_CLOSED_POLL_SECONDS = 1.0
_RETRY_SPREAD_SECONDS = 1.0  # turns that shared a failure come back for their retry within about this long
_ORDERLY_ENDS = (End.RETURNED, End.AUTHENTICATED, *SIGNALS)  # after any other, a worker is not kept


@dataclass(frozen=True)
class Ask:
    prompt: str
    attempts: int = 3
    timeout: float = limits.TURN_SECONDS
    fresh_token: bool = False
    auth_only: bool = False
    try_anonymous: bool = False  # afterwards, send the same request without its credentials
    keep_traffic: bool = False  # for a drill
    replay_of: str | None = None  # what a scanner was told when this prompt was first sent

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
    counts_expected: Callable[[], bool] = lambda: False  # whether this target is known to send token counts
    issued: IssuedTokens = field(default_factory=MemoryIssuedTokens)
    why_closed: Callable[[], str] = lambda: ""  # why no more may be sent to the target, such as its being switched off
    revision: int | None = None  # the id of the stored revision that the turn runs, if it runs one
    redactor_for: Callable[[Mapping[str, str], Sequence[Auth]], Redactor] = tokens.redactor_for


class Turn:
    """Iterate `events()` to run it. Closing that iterator cancels the turn; `result` is set either way."""

    def __init__(
        self, config: Config, ask: Ask, around: TurnResources, conversation: ConversationState | None = None
    ) -> None:
        self.config, self.ask = config, ask
        self.conversation = conversation or ConversationState()
        self.redactor = around.redactor_for(config.all_secrets, around.issued.unexpired())
        self.conversation.teach(self.redactor)
        self.attempts: list[Attempt] = []
        self.anonymous: Exchange | None = None
        self.traffic: list[list[bytes]] = []  # each attempt's reports, if asked for. They hold secrets.
        self.traffic_bytes = 0
        self.recorder: Recorder | None = None  # of the attempt that is under way
        self.verdict = Verdict(Outcome.CANCELLED)
        self.why_stopped = "Stop was pressed, or the client left."
        self.result = result.build(self.verdict, [], [])
        self.said = Said()
        self.is_in_conversation = False  # whether the prompt and what was said joined its messages
        self._tool_calls: list[ToolCall] = []
        self._resources = around
        self._steps: list[Step] = []
        self._log = ""
        self._was_orderly = True  # whether the worker has brought each of its orders to an orderly end
        self._began = self._said = self._attempt_began = time.monotonic()
        self._deadline = self._began + ask.timeout
        self._base = Evidence(
            Ending(End.CANCELLED),
            profile=config.script.profile,
            reply_place=config.script.reply_place,
            prompt=ask.prompt,
            continued=self.conversation.begun,
            vars={name: self.redactor.reply(value) for name, value in config.vars.items()},
            expect=config.expect,
            proxy=config.connection.proxy,
            has_proxy_password=bool(config.connection.proxy_password),
            padded_secrets=tuple(name for name, value in config.secrets.items() if values.is_padded(value)),
            secret_names=tuple(config.secrets),
        )
        shown = replace(self._base, prompt=self.redactor.reply(ask.prompt))
        self._sharing = tokens.TokenSharing(around.cache, shown, self._began, ask.timeout)

    def events(self) -> Generator[Event, None, None]:
        worker, kept_for = None, None
        try:
            if refusal := self._refusal():
                self.verdict = refusal
            else:
                worker = self._resources.launcher.take(self._worker_key)
                for event in self._run(worker):
                    self._said = time.monotonic()
                    if event.kind == "step":
                        self._steps.append(cast(Step, event.data))
                    yield event
                if self._was_orderly and self.verdict.outcome is not Outcome.CANCELLED:
                    kept_for = self._worker_key
        except Exception:
            self.why_stopped = "ClippyOps itself failed while running it. Its log has the details."
            raise
        finally:
            if worker:
                self._resources.launcher.give_back(worker, kept_for)
            self._conclude()

    def evidence_of(self, recorder: Recorder) -> Evidence:
        evidence = recorder.evidence()
        output = (evidence.ending.output or "").strip()
        literal = not output or any(output == text.strip() for text in self.config.script.literals)
        accepted = self._resources.last_accepted() if evidence.token else None
        counted = any(exchange.reading.usage for exchange in evidence.exchanges)
        told = self.config.vars.get(TOKEN_COUNTS_VAR) == COUNTS_EXPECTED
        expected = not counted and (told or self._resources.counts_expected())
        return replace(evidence, output_is_literal=literal, last_accepted=accepted, counts_expected=expected)

    @property
    def _worker_key(self) -> object:
        """What the turns that may share a worker have in common. Anyone else's script gets a process a turn."""
        config, resources = self.config, self._resources
        if resources.revision is None or not config.script.is_ours:
            return None
        return resources.revision, config.script.source, config.connection, resources.allowlist

    def _refusal(self) -> Verdict | None:
        blank = not (self.ask.auth_only or self.ask.prompt.strip())
        self.conversation.blanks = self.conversation.blanks + 1 if blank else 0
        return _blank_prompt(self.conversation) if blank else _incomplete_settings(self.config)

    def _run(self, worker: Worker) -> Iterator[Event]:
        retries, fresh = Retries(self.ask.attempts), self.ask.fresh_token
        worker.kill_at(self._deadline)
        if worker.is_new:
            self._set_up(worker)
        while True:
            self._attempt_began = time.monotonic()
            self.traffic.append([])
            auth = None if fresh else (yield from self._wait_for_token())
            if isinstance(auth, Evidence):
                evidence = self._take_shared_failure(auth)
            else:
                yield from self._attempt(worker, auth)
                evidence = yield from self._look_further(worker)
                self._sharing.finish(evidence)
            retry = retries.after(evidence, self.verdict, self._deadline - time.monotonic())
            self.attempts[-1] = replace(
                self.attempts[-1], evidence=evidence, verdict=self.verdict, wait=retry.wait if retry else None
            )
            if not retry:
                break
            cause = self.verdict.finding.cause if self.verdict.finding else "unknown"
            self.verdict, fresh = Verdict(Outcome.CANCELLED), False
            yield self._step(
                "retry", f"{cause}: " + ("renewing the token" if retry.renew else f"waiting {retry.wait:g} s")
            )
            yield Event("retry", {"cause": cause, "wait": retry.wait, "renew": retry.renew})
            if not (yield from self._wait_to_retry(retry.wait)):
                return
            self._sharing.since = time.monotonic() - min(retry.wait / 2, _RETRY_SPREAD_SECONDS)
        if self.ask.try_anonymous and (main := self.verdict.main) and main.carries_prompt and main.can_be_anonymous:
            order = {"do": "anonymous", "id": main.id, "without": main.credential_headers}
            self.anonymous = (yield from self._follow_up(worker, order)) if main.status else None

    def _set_up(self, worker: Worker) -> None:
        script, connection = self.config.script, self.config.connection
        setup = {"ca_bundle": connection.ca_bundle, "proxy": connection.proxy, "proxy_login": connection.proxy_login}
        worker.set_up(script.source, setup | {"allowlist": list(self._resources.allowlist)})
        if script.bundled:
            self._resources.launcher.share(script.source)

    def _attempt(self, worker: Worker, auth: Auth | None) -> Iterator[Event]:
        conversation = self.conversation
        recorder = self.recorder = Recorder(self._base, self.redactor, self._began, auth, self.config.secrets)
        worker.send(
            {
                "do": "attempt",
                "prompt": self.ask.prompt,
                "previous": conversation.messages,
                "auth": auth,
                "auth_only": self.ask.auth_only,
                "session": conversation.session,
                "first_turn": not conversation.begun,
                "vars": self.config.vars_to_send(self._resources.counts_expected),
                "secrets": dict(self.config.secrets),
                "deadline": self._deadline,
            }
        )
        if auth is not None:
            yield self._step("token", "cached" if auth else "none")
        for event in self._listen(worker, recorder):
            if event.kind == "step" and event.data["name"] == "token" and recorder.auth is not None:
                ttl = recorder.auth_ttl or 0
                self._sharing.got_token(recorder.auth, ttl)
                self._resources.issued.keep(recorder.auth, tokens.lifetime(recorder.auth, ttl))
            yield event
        self._record(recorder)
        if recorder.auth is None:
            tokens.keep_own(recorder.token(), self.config.secrets, self._resources.issued)
        refused = self.verdict.main and self.verdict.main.refuses_session
        if recorder.auth is not None and (refused or self.attempts[-1].evidence.ending.kind is End.AUTH_ERROR):
            self._resources.cache.drop()
        yield from recorder.rest()

    def _wait_for_token(self) -> Generator[Event, None, Auth | Evidence | None]:
        """Return a token, the evidence of another turn's failure to get one, or nothing if this turn must ask."""
        while self.config.script.authenticates and not self._resources.stopping.is_set():
            over, answer = self._sharing.poll()
            if over:
                return answer
            yield from self._pause(_CLAIM_POLL_SECONDS)
        return None

    def _take_shared_failure(self, evidence: Evidence) -> Evidence:
        verdict = judge(evidence)
        self.verdict = replace(verdict, finding=verdict.finding and verdict.finding.noting(tokens.NOTE))
        self._add_attempt(evidence, token="")
        return evidence

    def _look_further(self, worker: Worker) -> Generator[Event, None, Evidence]:
        last = self.attempts[-1]
        evidence = yield from follow_ups.look_further(
            last.evidence, last.verdict, lambda url: self._follow_up(worker, {"do": "fetch", "url": url})
        )
        evidence = yield from follow_ups.listen_to_handshake(
            evidence, last.verdict, lambda url: self._follow_up(worker, {"do": "handshake", "url": url})
        )
        if evidence is not last.evidence:
            self.verdict = judge(evidence)
        return evidence

    def _listen(self, worker: Worker, recorder: Recorder) -> Iterator[Event]:
        """Relay a worker's reports until its order ends, one way or another."""
        try:
            while recorder.ending is None:
                if self._resources.stopping.is_set():
                    recorder.ending = Ending(End.CANCELLED, recorder.hook)
                    return
                lines = worker.receive()
                if self.ask.keep_traffic and recorder is self.recorder:
                    self._keep(lines)
                yield from [event for line in lines for event in recorder.take(line)] or self._heartbeat()
                if recorder is self.recorder and recorder.ending is None:  # an attempt, and not a follow-up
                    self._sharing.report(lambda: self.evidence_of(recorder), recorder.progress)
        except Forged:
            recorder.ending = Ending(End.CRASHED, recorder.hook, "The script wrote to the runtime's own channel.")
        except WorkerGone as gone:
            if time.monotonic() >= self._deadline:
                recorder.end_at_deadline(tokens.deadline_message(self.ask.timeout))
            else:
                recorder.ending = ending_by_exit(gone.status, recorder.hook)
        finally:
            self._was_orderly &= recorder.ending is not None and recorder.ending.kind in _ORDERLY_ENDS

    def _keep(self, lines: list[bytes]) -> None:
        self.traffic_bytes += sum(map(len, lines))
        if self.traffic_bytes <= limits.DRILL_BYTES:
            self.traffic[-1] += lines

    def _follow_up(self, worker: Worker, order: dict[str, Any]) -> Generator[Event, None, Exchange | None]:
        recorder = Recorder(self._base, self.redactor, self._began, None)
        worker.send(order)
        yield from self._listen(worker, recorder)
        return next(iter(recorder.evidence().exchanges), None)

    def _wait_to_retry(self, seconds: float) -> Generator[Event, None, bool]:
        """Return whether the turn may go on."""
        until = time.monotonic() + seconds
        while True:
            yield from self._pause(min(until - time.monotonic(), _CLOSED_POLL_SECONDS))
            if reason := self._resources.why_closed():
                self.why_stopped = f"It was not tried again, because {reason}"
            if reason or self._resources.stopping.is_set():
                return False
            if time.monotonic() >= until:
                return True

    def _pause(self, seconds: float) -> Iterator[Event]:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0 and not self._resources.stopping.wait(min(left, 0.1)):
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
        self._tool_calls = recorder.tool_calls
        token = "" if recorder.auth is None else "cached" if recorder.auth_ttl is None else "fresh"
        self._add_attempt(evidence, token)
        # A failed first turn keeps no session, so that its retry does not repeat the prompt in it.
        conversation = self.conversation
        if not self.ask.auth_only and (conversation.begun or self.verdict.outcome is not Outcome.ERROR):
            conversation.begun = True
            if recorder.session is not None:
                conversation.session = recorder.session

    def _add_attempt(self, evidence: Evidence, token: str) -> None:
        times = self._elapsed(self._attempt_began), self._elapsed(time.monotonic())
        self.attempts.append(Attempt(evidence, self.verdict, token, *times))

    def _conclude(self) -> None:
        if self.recorder:
            self._record(self.recorder)
        verdict = self.verdict
        self._steps.append(Step(name="end", at=self._elapsed(time.monotonic()), detail=str(verdict.outcome)))
        self.result = result.build(verdict, self.attempts, self._steps)
        if verdict.outcome is Outcome.CANCELLED:
            self.result["stopped"] = (
                "ClippyOps was shutting down." if self._resources.stopping.is_set() else self.why_stopped
            )
        self.result["log"] = self.redactor.scrub(self._log, limits.LOG_CHARACTERS)
        if len(self._log) > limits.LOG_CHARACTERS:
            self.result["log"] += "\n[cut]"
        output = self.result["adapter_output"]
        if output and output != verdict.reply:  # not a reply, so it may quote part of a token
            self.result["adapter_output"] = self.redactor.scrub(output, limits.STORED_CHARACTERS)
        self._note_what_was_said()
        self._resources.cache.release()

    def _note_what_was_said(self) -> None:
        verdict, ask, quiet_tools = self.verdict, self.ask, self.config.vars.get("quiet_tools", "")
        said = self.said = said_in(verdict.reply or "", self._tool_calls, ask.prompt, self.redactor, quiet_tools)
        self.result["leaked"] = list(said.leaked)
        if verdict.reply or (said.true_text and verdict.outcome in (Outcome.NO_CONTENT, Outcome.BLOCKED)):
            self.conversation.add(ask.prompt, said, self.redactor)
            self.is_in_conversation = True
        if ask.replay_of is not None and ask.replay_of.strip() != said.for_scanner.strip():
            first = self.redactor.reply(ask.replay_of)
            fact = (
                f"The first time, the reply was “{excerpt(first, 300)}”."
                if first
                else "The first time, it got no text."
            )
            differed = confirmed("replay_differed", "A scanner went back, so this prompt was sent again.", fact)
            self.result["warnings"].append(differed.as_warning())


def ending_by_exit(status: int | None, hook: str) -> Ending:
    """What it means when a script's process ends before its attempt does."""
    if status is None:
        return Ending(
            End.RUNNER_LOST, hook, "The process that runs adapters was killed. The next probe starts another."
        )
    if status == -signal.SIGXCPU:
        return Ending(End.BUSY_AT_DEADLINE, hook, f"The script used up its {limits.CPU_SECONDS} s of CPU time.")
    if status in (-signal.SIGKILL, -signal.SIGTERM):  # these come from outside, as the out-of-memory killer's does
        return Ending(End.RUNNER_LOST, hook, f"The probe's process was killed by signal {-status}.")
    how = f"exited with status {status}" if status >= 0 else f"was killed by signal {-status}"
    return Ending(End.CRASHED, hook, f"The script's process {how}.")


def _blank_prompt(conversation: ConversationState) -> Verdict:
    fact = "The prompt has no text."
    if conversation.ended:
        fact += " Three blank prompts end a conversation."
    return Verdict(Outcome.INVALID_INJECTION, finding=confirmed("prompt_blank", fact))


def _incomplete_settings(config: Config) -> Verdict | None:
    """An uploaded script may never reach the line that reads a key, so it is given its chance."""
    if not (config.script.bundled and (problems := config.problems())):
        return None
    finding = confirmed("config_incomplete", *(f"{name}: {text}" for name, text in problems.items()))
    key = next(key for key in config.script.keys if key.name in problems)
    return Verdict(Outcome.ERROR, finding=replace(finding, setting=key.setting))
