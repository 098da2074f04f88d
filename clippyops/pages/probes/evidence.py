"""A stored probe, arranged for its page."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from clippyops.pages.parts.textdiff import difference
from probes.core.config.settings import Expect
from probes.core.diagnosis import claims
from probes.core.diagnosis.catalogue import PLACE_NAMES
from probes.core.reader.dialects import DIALECTS
from probes.core.reader.frames import Frame, Framer
from probes.core.reader.messages import frames_of_message
from probes.core.reader.values import header
from probes.core.text import excerpt, visible
from probes.core.turn.result import ExchangeResult, Result, outcome_label
from probes.core.wire.token import Token
from probes.runs.history import fixes, incidents, report
from probes.runs.models import Probe

_EVENTS = 300
_TURNS = 100


def of(probe: Probe) -> dict[str, Any]:
    if (result := probe.result) is None:
        return {"probe": probe}
    main = next(
        (exchange for attempt in result["attempts"][-1:] for exchange in attempt["exchanges"] if exchange["main"]), None
    )
    events, unfinished = _frames(main) if main else ([], "")
    token = Token(**result["token"]) if result["token"] else None
    revision, reply, output = probe.revision, result["reply"], result["adapter_output"]
    expect = Expect(**revision.section("expect"))
    turns = probe.conversation.probes.filter(id__lte=probe.pk).order_by("-id")[:_TURNS] if probe.conversation else []
    suggestion, not_reply_text = fixes.suggestion_of(probe), fixes.not_reply_text_of(probe)
    return {
        "probe": probe,
        "result": result,
        "announcement": _announcement(probe, result),
        "places": PLACE_NAMES.items(),
        "events": events[:_EVENTS],
        "more_events": max(0, len(events) - _EVENTS),
        "unfinished": unfinished[:2000],
        "dialect": dialect.title if (dialect := DIALECTS.get(result["dialect"] or "")) else "",
        "token": token,
        "token_life": token.seconds_until("exp") if token else None,
        "claims": claims.compared(token, expect, revision.script.profile) if token and token.jwt else [],
        "difference": difference(reply, output) if reply and output is not None and reply != output else [],
        "turns": list(turns)[::-1],
        "story": incidents.stories([incidents.find(probe.episode_id)])[0] if probe.episode_id else None,
        "last_fix": incidents.last_fix(probe),
        "suggestion": suggestion,
        "suggestion_used": suggestion and suggestion.is_used_by(probe.environment),
        "not_reply_text": not_reply_text,
        "not_reply_listed": not_reply_text and fixes.is_listed(not_reply_text, probe.environment),
        "report": report.markdown(probe, result),
    }


def _announcement(probe: Probe, result: Result) -> str:
    """What a screen reader says when a probe ends."""
    outcome = outcome_label(probe.outcome, probe.cause, probe.kind)
    called = "Called a tool. " if result.get("tool_calls") else ""
    gist = result["diagnosis"]["summary"] if result["diagnosis"] else visible(excerpt(result["reply"] or "", 400))
    return f"{outcome}. {called}{gist}"


def of_check(probe: Probe) -> dict[str, Any]:
    """For a validation or a test of the credentials, beside its environment's settings."""
    result: Mapping[str, Any] = probe.result or {}
    if result.get("rungs"):
        announcement = f"Validation {'passed' if result.get('passed') else 'failed'}."
    else:
        warned = ", with a warning" if result.get("warnings") else ""
        announcement = f"Credentials test: {outcome_label(probe.outcome, probe.cause, probe.kind)}{warned}."
    return of(probe) | {"announcement": announcement}


def _frames(exchange: ExchangeResult) -> tuple[list[Frame], str]:
    if exchange["status"] == HTTPStatus.SWITCHING_PROTOCOLS:  # a WebSocket, with one message a line
        return [frame for line in exchange["body"].split("\n") if line for frame in frames_of_message(line)], ""
    framer = Framer(header(dict(exchange["headers"]), "content-type"))
    frames = framer.feed(exchange["body"]) + framer.finish()
    return (frames, framer.unfinished) if framer.streamed else ([], "")
