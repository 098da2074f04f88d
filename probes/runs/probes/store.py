"""Storing a finished probe, with all that follows from it, in one transaction."""

import logging
import time
from contextlib import suppress

from django.db import Error, connection

from probes.core.config import limits
from probes.core.diagnosis.catalogue import CAUSES
from probes.core.drill.report import Report
from probes.core.errors import Unavailable
from probes.core.turn.attempts import Turn
from probes.core.turn.result import Result
from probes.core.turn.validation import Validator
from probes.db import prepared, transactions
from probes.db.fields import search_aid
from probes.db.transactions import optional
from probes.environments.models import Environment
from probes.runs.history import incidents
from probes.runs.models import Drill, Kind, Probe, ProbeResult, Record, Tally, Validation, identified, words_of_failure
from probes.runs.probes import conversations, tokens

log = logging.getLogger(__name__)
_PAUSES = (0.5, 2.0, None)  # long enough for a database to restart
_DEMO_SECRET = "practice-makes-perfect"  # that of the practice provider, which guards nothing
_DEMO_FIXES = {
    "connection_refused": "This is a demo environment, and its practice target runs only with `serve --demo`.",
    "client_secret_wrong": f"This is a demo environment. Set client_secret to the practice secret, `{_DEMO_SECRET}`.",
}


def finish(probe: Probe, turn: Turn, validator: Validator | None, drilled: Report | None = None) -> ProbeResult:
    """Return the whole result, even if it could not be stored."""
    whole = turn.result
    if validator:
        whole["passed"], whole["rungs"] = validator.passed, [check.as_result() for check in validator.checks]
    if probe.environment.demo and (diagnosis := whole["diagnosis"]):
        diagnosis["fix"] = _DEMO_FIXES.get(diagnosis["cause"], diagnosis["fix"])
    conversation = probe.conversation
    for pause in _PAUSES:
        try:
            _store(probe, turn, whole, drilled, validated=bool(validator and validator.finished))
            break
        except Error as error:
            connection.close()
            probe.conversation, probe.episode = conversation, None  # a new one was rolled back
            if pause is None:
                log.error("Probe %s could not be stored: %s", probe.pk, error)
                return identified(probe.identity, whole | {"not_stored": f"The result could not be stored: {error}"})
            time.sleep(pause)
    earlier = optional(None)(incidents.last_fix)(probe)
    return identified(probe.identity, whole | {"last_fix": earlier.summary if earlier else None})


@transactions.in_turn()
def _store(probe: Probe, turn: Turn, whole: Result, drilled: Report | None, *, validated: bool) -> None:
    # Probes of one environment finish one at a time, so that its incidents and tallies need no other lock.
    if connection.vendor != "sqlite":  # which has only one writer anyway
        Environment.objects.select_for_update(no_key=True).values("pk").get(pk=probe.environment_id)
    fill(probe, whole)
    if probe.kind == Kind.PROBE:
        with suppress(Unavailable):  # the key went missing during the turn, which costs only the conversation
            conversations.remember(probe, turn)
    # A rehearsal provokes faults on purpose. Only refused credentials are never its own doing.
    provoked = probe.kind == Kind.REHEARSAL and not (probe.cause and CAUSES[probe.cause].credentials)
    if probe.kind != Kind.DRAFT and not provoked:
        incidents.note_probe(probe, turn)
        tokens.note_accepted(probe, turn)
        _judge_validation(probe, whole, validated=validated)
        if drilled:
            Drill.objects.keep(probe, drilled)
    write(probe, whole)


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


def write(probe: Probe, whole: Result) -> None:
    kept = whole.copy()
    kept["stored_cut"] = False
    for name in ("reply", "adapter_output"):
        if (text := whole[name]) and len(text) > limits.STORED_CHARACTERS:
            kept[name], kept["stored_cut"] = text[: limits.STORED_CHARACTERS], True
    prepared.upsert(probe, ("id",))
    prepared.upsert(Record(probe=probe, result=kept), ("probe",))
    if probe.is_scheduled and not (probe.episode and probe.episode.first_at == probe.started_at):
        return  # of scheduled checks, only one that begins an incident is counted
    if probe.kind in (Kind.PROBE, Kind.VALIDATION) or (probe.kind == Kind.CREDENTIALS and probe.cause):
        day = probe.started_at.date()
        tally = Tally(day=day, environment_id=probe.environment_id, outcome=probe.outcome, cause=probe.cause, count=1)
        prepared.upsert(tally, ("day", "environment", "outcome", "cause"), adding="count")


def _judge_validation(probe: Probe, whole: Result, *, validated: bool) -> None:
    if validated:
        passed, rungs = whole["passed"], whole["rungs"]
        Validation.objects.create(revision=probe.revision, probe=probe, passed=passed, rungs=rungs, user=probe.user)
    elif probe.cause and CAUSES[probe.cause].credentials:
        earlier = probe.revision.validations.filter(passed=True, broken_at=None, probe__lt=probe.pk)
        earlier.update(broken_at=probe.started_at, broken_by=probe.cause)
