"""Storing a probe as it begins, and once it has finished with all that follows from it, in one transaction each."""

import logging
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from django.db import Error, connection
from django.db.models import F

from probes.core.config import limits
from probes.core.diagnosis.catalogue import CAUSES
from probes.core.drill.report import Report
from probes.core.errors import Unavailable
from probes.core.turn.attempts import Turn
from probes.core.turn.result import Result
from probes.core.turn.validation import Validator
from probes.db.commits import Write, commit
from probes.db.fields import search_aid
from probes.db.transactions import optional
from probes.runs.history import incidents
from probes.runs.models import (
    Conversation,
    Drill,
    Kind,
    Probe,
    ProbeResult,
    Record,
    Tally,
    Validation,
    identified,
    words_of_failure,
)
from probes.runs.probes import conversations, prompts, tokens

log = logging.getLogger(__name__)
_PAUSES = (0.5, 2.0, None)  # long enough for a database to restart
_DEMO_SECRET = "practice-makes-perfect"  # that of the practice provider, which guards nothing
_DEMO_FIXES = {
    "connection_refused": "This is a demo environment, and its practice target runs only with `serve --demo`.",
    "client_secret_wrong": f"This is a demo environment. Set client_secret to the practice secret, `{_DEMO_SECRET}`.",
}
_FILLED = (
    *("outcome", "status", "cause", "warnings", "reply", "tool_calls", "search_aid", "first_token_ms", "total_ms"),
    *("process", "due_at", "conversation", "episode"),
)


def begin(probe: Probe, typed: str, along: Sequence[Write] = ()) -> None:
    """Store the probe as running. The writes `along` are made in the same transaction."""
    probe.index_texts()
    commit(probe.environment, Write(_begin, (probe, typed), lambda: setattr(probe, "pk", None)), *along)
    if probe.conversation:
        probe.conversation.turns += 1


def _begin(begun: list[tuple[Probe, str]]) -> None:
    for probe, _ in begun:
        if probe.conversation:
            conversations.add_turn(probe.conversation)
            probe.save()
    Probe.objects.bulk_create([probe for probe, _ in begun if not probe.conversation])
    for probe, typed in begun:
        prompts.keep(probe, typed)


@dataclass(frozen=True)
class _Finished:
    probe: Probe
    turn: Turn
    whole: Result
    conversation: Conversation | None
    drilled: Report | None
    validated: bool

    @property
    def tells_of_health(self) -> bool:
        """A rehearsal provokes faults on purpose. Only refused credentials are never its own doing."""
        kind, cause = self.probe.kind, self.probe.cause
        return bool(cause and CAUSES[cause].credentials) if kind == Kind.REHEARSAL else kind != Kind.DRAFT


def finish(
    probe: Probe, turn: Turn, validator: Validator | None, drilled: Report | None = None, along: Sequence[Write] = ()
) -> ProbeResult:
    """Return the whole result, even if it could not be stored."""
    whole = turn.result
    if validator:
        whole["passed"], whole["rungs"] = validator.passed, [check.as_result() for check in validator.checks]
    if probe.environment.demo and (diagnosis := whole["diagnosis"]):
        diagnosis["fix"] = _DEMO_FIXES.get(diagnosis["cause"], diagnosis["fix"])
    fill(probe, whole)
    continued, conversation = probe.conversation, None
    if probe.kind == Kind.PROBE:
        with suppress(Unavailable):  # the key went missing during the turn, which costs only the conversation
            conversation = conversations.after(probe, turn)

    def undo() -> None:
        probe.conversation, probe.episode = continued, None
        if conversation and not continued:
            conversation.pk = None

    finished = _Finished(probe, turn, whole, conversation, drilled, bool(validator and validator.finished))
    for pause in _PAUSES:
        try:
            commit(probe.environment, Write(_finish, finished, undo), *along)
            break
        except Error as error:
            connection.close()
            if pause is None:
                log.error("Probe %s could not be stored: %s", probe.pk, error)
                return identified(probe.identity, whole | {"not_stored": f"The result could not be stored: {error}"})
            time.sleep(pause)
    earlier = optional(None)(incidents.last_fix)(probe)
    return identified(probe.identity, whole | {"last_fix": earlier.summary if earlier else None})


def _finish(finished: list[_Finished]) -> None:
    conversations.remember([(it.probe, it.turn, it.conversation) for it in finished if it.conversation])
    telling = [it for it in finished if it.tells_of_health]
    incidents.note_probes([(it.probe, it.turn) for it in telling])
    for it in telling:
        tokens.note_accepted(it.probe, it.turn)
        _judge_validation(it.probe, it.whole, validated=it.validated)
        if it.drilled:
            Drill.objects.keep(it.probe, it.drilled)
    write([(it.probe, it.whole) for it in finished])


def fill(probe: Probe, whole: Result) -> None:
    probe.outcome, probe.status = whole["outcome"], whole["status"] if 0 < (whole["status"] or 0) < 1000 else None
    probe.cause = whole["diagnosis"]["cause"] if whole["diagnosis"] else ""
    probe.warnings = " ".join(dict.fromkeys(warning["cause"] for warning in whole["warnings"]))
    probe.reply = (whole["reply"] or "")[: limits.STORED_CHARACTERS]
    calls = "\n".join(f"{call['name']} {call['arguments']}" for call in whole.get("tool_calls", ()))
    probe.tool_calls = calls[: limits.STORED_CHARACTERS]
    probe.search_aid = search_aid([probe.prompt, probe.reply, probe.tool_calls], words_of_failure(whole))
    probe.first_token_ms, probe.total_ms = whole["timings"]["first_token_ms"], whole["timings"]["total_ms"]
    probe.process, probe.due_at = "", None


def write(filled: Sequence[tuple[Probe, Result]]) -> None:
    probes = [probe for probe, _ in filled]
    records = [Record(probe=probe, result=_as_kept(whole)) for probe, whole in filled]
    Probe.objects.bulk_create(probes, update_conflicts=True, update_fields=_FILLED, unique_fields=["id"])
    Record.objects.bulk_create(records, update_conflicts=True, update_fields=["result"], unique_fields=["probe"])
    kinds = Counter((it.started_at.date(), it.environment_id, it.outcome, it.cause) for it in probes if _is_counted(it))
    for (day, environment, outcome, cause), count in kinds.items():
        kind = {"day": day, "environment_id": environment, "outcome": outcome, "cause": cause}
        if not Tally.objects.filter(**kind).update(count=F("count") + count):
            Tally.objects.create(**kind, count=count)


def _as_kept(whole: Result) -> Result:
    kept = whole.copy()
    kept["stored_cut"] = False
    for name in ("reply", "adapter_output"):
        if (text := whole[name]) and len(text) > limits.STORED_CHARACTERS:
            kept[name], kept["stored_cut"] = text[: limits.STORED_CHARACTERS], True
    return kept


def _is_counted(probe: Probe) -> bool:
    """Of scheduled checks, only one that begins an incident is."""
    if probe.is_scheduled and not (probe.episode and probe.episode.first_at == probe.started_at):
        return False
    return probe.kind in (Kind.PROBE, Kind.VALIDATION) or (probe.kind == Kind.CREDENTIALS and bool(probe.cause))


def _judge_validation(probe: Probe, whole: Result, *, validated: bool) -> None:
    if validated:
        passed, rungs = whole["passed"], whole["rungs"]
        Validation.objects.create(revision=probe.revision, probe=probe, passed=passed, rungs=rungs, user=probe.user)
    elif probe.cause and CAUSES[probe.cause].credentials:
        earlier = probe.revision.validations.filter(passed=True, broken_at=None, probe__lt=probe.pk)
        earlier.update(broken_at=probe.started_at, broken_by=probe.cause)
