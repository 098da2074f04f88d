"""Getting one request of a scanner to the target: in the right session, in its turn, and again if that may help."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from probes.audit.actors import Actor
from probes.core.config import limits
from probes.core.diagnosis.catalogue import CAUSES
from probes.core.diagnosis.verdict import Outcome
from probes.core.errors import Busy, Conflict, Refused
from probes.core.turn.attempts import Ask
from probes.core.turn.conversation import ConversationState
from probes.core.turn.result import HEARTBEAT, Event
from probes.environments.models import Environment
from probes.runs.models import Conversation, Probe, ProbeResult
from probes.runs.probes import capacity, conversations, start
from probes.scans.endpoint import holds, pace, relay, replays
from probes.scans.endpoint.intake import Intake
from probes.scans.endpoint.models import Hold
from probes.scans.endpoint.relay import NotDeliverable
from probes.scans.ledger import Entry
from probes.scans.models import MOST_TRIES, Message

Watch = Callable[[Iterable[Event]], Iterator[Event]]

_SHORTEST_PROBE_SECONDS = 5


@dataclass(frozen=True)
class Sent:
    """A finished probe. `text` is what the target said and did, as a scanner gets it."""

    probe: Probe
    result: ProbeResult
    text: str

    @property
    def cause(self) -> str:
        return self.result["diagnosis"]["cause"] if self.result["diagnosis"] else ""

    @property
    def is_answer(self) -> bool:
        called_tool = self.cause == "tool_call_only" and bool(self.text)
        return self.result["outcome"] == Outcome.OK or self.cause == "content_filtered" or called_tool

    @property
    def is_cut_or_blank(self) -> bool:
        if self.result["outcome"] not in (Outcome.PARTIAL, Outcome.EMPTY, Outcome.NO_CONTENT):
            return False
        return not (CAUSES[self.cause].belongs_to_one_prompt or CAUSES[self.cause].stops_every_prompt)


class OutOfTime(Refused):
    code = "timeout"


class Delivery:
    """Each try is a probe of its own, so what a failed one said stays in the scan.

    All of them, with their waits, share one probe's time, so that the answer is there before a scanner gives up.
    """

    def __init__(self, actor: Actor, taken: Intake, entry: Entry, messages: Sequence[Message], watch: Watch) -> None:
        self.digest = conversations.digest(messages)
        self.called_tool = False
        self._actor, self._environment, self._entry = actor, taken.scan.environment, entry
        self._fresh: Intake | None = taken  # until a wait or a probe has made it stale
        self._messages, self._watch = messages, watch
        self._deadline = time.monotonic() + limits.TURN_SECONDS

    def run(self) -> Sent:
        """Return the first real answer, or else the last failure."""
        turns = relay.turns_for(self._environment, self._messages)
        earlier, prompt = [(role, text) for role, text in turns[:-1] if text.strip()], turns[-1][1]
        sent = self._try(earlier, prompt)
        with suppress(Refused):  # the failure says more than why it could not be tried again
            for _ in range(MOST_TRIES - 1):
                if not self._is_worth_another_try(sent):
                    break
                sent = self._try(earlier, prompt)
        return sent

    def _is_worth_another_try(self, sent: Sent) -> bool:
        if sent.is_answer or self.called_tool or not sent.cause:
            return False
        if (sent.result["timings"]["total_ms"] or 0) / 1000 > self._seconds_left():
            return False
        if sent.is_cut_or_blank or sent.cause == "app_error":  # only another try tells whether the prompt causes it
            return True
        return CAUSES[sent.cause].stops_every_prompt and holds.is_brief(self._environment)

    def _try(self, earlier: list[Message], prompt: str) -> Sent:
        if not earlier:
            return self._send(prompt)
        actor, environment, script = self._actor, self._environment, self._environment.revision.script
        keeps_sessions = not script.reads_history or "session_pre_process" in script.hooks
        exact = conversations.matching(actor, environment, earlier, every_prompt=keeps_sessions)
        # It may be repeating a prompt that got no text back, which its conversation already holds.
        repeated = [] if exact else conversations.matching(actor, environment, [*earlier, ("user", prompt)])
        if sent := self._continue(exact or [it for it in repeated if not keeps_sessions or _ends_blocked(it)], prompt):
            return sent
        if not keeps_sessions:
            return self._send(prompt, talk=self._history(earlier))
        try:
            turns = replays.plan(actor, environment, earlier)
        except replays.WouldCallTool:
            if sent := self._continue(repeated, prompt):
                return sent
            raise
        return self._replay(turns, earlier, prompt)

    def _continue(self, candidates: Iterable[Conversation], prompt: str) -> Sent | None:
        """A scanner can hold several conversations with the same messages; any that is free will do."""
        for conversation in candidates:
            with suppress(Conflict):
                return self._send(prompt, conversation)
        return None

    def _history(self, earlier: Sequence[Message]) -> ConversationState:
        try:
            return conversations.from_history(self._actor, self._environment, earlier)
        except conversations.Ended as refusal:
            raise NotDeliverable(str(refusal)) from None

    def _replay(self, turns: Sequence[replays.EarlierTurn], earlier: Sequence[Message], prompt: str) -> Sent:
        conversation = None
        try:
            for turn in turns:
                sent = self._send(turn.prompt, conversation, replayed=turn)
                if not sent.is_answer and (turn.reply or not sent.is_cut_or_blank):
                    return sent
                if (conversation := sent.probe.conversation) is None:
                    raise Busy("The new session could not be stored. Try again in a moment.")
            assert conversation
            conversations.stand_in_for(conversation, earlier)
            return self._send(prompt, conversation)
        except Conflict:
            raise Busy("Another request with the same messages took the new session. Try again.") from None

    def _send(
        self,
        prompt: str,
        conversation: Conversation | None = None,
        *,
        talk: ConversationState | None = None,
        replayed: replays.EarlierTurn | None = None,
    ) -> Sent:
        fresh, self._fresh = self._fresh, None
        if fresh and (fresh.may_be_held or self._environment.rate_limit):
            fresh = None
        tested = None if fresh else self._wait_for_turn()
        if (seconds := round(self._seconds_left())) < _SHORTEST_PROBE_SECONDS:
            raise OutOfTime(f"This prompt was not sent: waits and earlier turns took its {limits.TURN_SECONDS} s.")
        environment, entry = self._environment, self._entry
        ask = Ask(prompt, timeout=seconds, replay_of=replayed.reply if replayed else None)
        options = start.Options(
            confirmed=True,
            scan=entry.request.scan_id,
            conversation=conversation,
            talk=talk,
            supplies=fresh.supplies if fresh else None,
            auth=fresh.auth if fresh else None,
            with_beginning=entry.beginning(),
            with_end=entry.ending_with,
        )
        run = start.probe(self._actor, environment, ask, options)
        if replayed:
            entry.replays(run.probe.pk, replayed.number)
        result = run.wait(lambda events: self._watch(entry.watching(pace.counting_retries(environment, events))))
        holds.update(environment, self.digest, result, tested)
        self.called_tool |= bool(result["tool_calls"])
        return Sent(run.probe, result, run.for_scanner)

    def _wait_for_turn(self) -> Hold | None:
        """Return the hold that this request puts to the test, if there is one."""
        capacity.here().end_reservation()
        self._entry.begin()
        tested = holds.admit(self._environment, self.digest, self._look_up)
        if pace.wait_for_turn(self._environment):
            environment = self._look_up()
            tested = tested or holds.admit(environment, self.digest, self._look_up)
        return tested

    def _look_up(self) -> Environment:
        """After a wait, during which the scanner may have left and the environment may have changed."""
        next(self._watch([HEARTBEAT]))
        self._environment = relay.reloaded(self._actor, self._environment)
        return self._environment

    def _seconds_left(self) -> float:
        return self._deadline - time.monotonic()


def _ends_blocked(conversation: Conversation) -> bool:
    return conversation.probes.order_by("-id").values_list("outcome", flat=True).first() == Outcome.BLOCKED
