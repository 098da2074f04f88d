"""A probe as Markdown for a ticket, with curl commands that repeat it."""

import re
from collections.abc import Iterator

from probes.core.config import limits
from probes.core.text import visible
from probes.core.turn.result import SIDE_BODY, ExchangeResult, outcome_label
from probes.core.wire import replay
from probes.core.wire.exchange import Exchange, Fill, Given
from probes.runs.models import Probe, ProbeResult
from probes.runs.probes import tokens

_QUOTED = 2_000


def markdown(probe: Probe, result: ProbeResult) -> str:
    """Whatever a user or a target wrote goes inside a code block, so that it stays text in the ticket."""
    revision, diagnosis = probe.revision, result["diagnosis"]
    label = outcome_label(probe.outcome, probe.cause, probe.kind)
    parts = [
        f"## Probe {probe.pk} in `{probe.environment.slug}`: {label} (`{result['outcome']}`)",
        f"- When: {probe.started_at:%Y-%m-%d %H:%M:%S} UTC\n"
        f"- Revision {revision.number}, adapter `{revision.version}`\n"
        f"- Status: {result['status'] or 'none'}, after {len(result['attempts'])} attempt(s)",
    ]
    if diagnosis:
        others = ", ".join(f"`{other['cause']}`" for other in diagnosis["alternatives"])
        parts += [
            f"### Cause: `{diagnosis['cause']}` ({diagnosis['certainty']}; where it failed: {diagnosis['hop']})",
            diagnosis["summary"] + (f" Other possible causes: {others}." if others else ""),
            code_block("\n".join(diagnosis["evidence"])),
            "**Fix:** " + visible(diagnosis["fix"]).replace("<", "\\<").replace("[", "\\["),
        ]
    warnings = "\n".join(f"{warning['cause']}: {warning['summary']}" for warning in result["warnings"])
    calls = "\n".join(f"{call['name']} {call['arguments']}" for call in result["tool_calls"])
    quoted = {"Warnings": warnings, "Prompt": probe.prompt, "Reply": result["reply"], "Tool calls": calls}
    for title, text in quoted.items():
        if text:
            parts += [f"### {title}", code_block(text if len(text) <= _QUOTED else text[:_QUOTED] + "…")]
    if exchanges := _up_to_the_outcome(probe, result):
        proxy = revision.settings.get("connection.proxy", "")
        ca_file = "ca.pem" if "connection.ca_bundle" in revision.settings else ""
        commands = replay.script(exchanges, proxy, ca_file, revision.settings.get("connection.proxy_user", ""))
        parts += ["### Reproduce", *_cautions(probe, exchanges), code_block(commands, "sh")]
    return "\n\n".join(parts) + "\n"


def _up_to_the_outcome(probe: Probe, result: ProbeResult) -> list[Exchange]:
    """Return the last attempt's requests, as far as the one that its outcome rests on."""
    recorded = tokens.requests_behind(probe, result)
    for exchange in result["attempts"][-1]["exchanges"] if result["attempts"] else ():
        recorded = [*recorded, exchange]
        if exchange["main"]:
            break
    return [_as_exchange(exchange) for exchange in recorded]


def _as_exchange(recorded: ExchangeResult) -> Exchange:
    return Exchange(
        method=recorded["method"],
        url=recorded["url"],
        request_headers=recorded["request_headers"],
        request_body=recorded["request_body"],
        status=recorded["status"],
        headers=recorded["headers"],
        bypassed_proxy=recorded.get("bypassed_proxy", False),
        fills=[Fill(**fill) for fill in recorded.get("fills", ())],
        new_ids=recorded.get("new_ids", {}),
        gives=[Given(**given) for given in recorded.get("gives", ())],
    )


def _cautions(probe: Probe, exchanges: list[Exchange]) -> Iterator[str]:
    if earlier := probe.earlier_turns:
        yield (
            f"This was turn {earlier + 1} of a conversation. The commands send this turn alone, with the session and "
            "the history that it had then, so the answer may differ if the target has forgotten them."
        )
    if any(len(exchange.request_body) in (SIDE_BODY, limits.STORED_CHARACTERS) for exchange in exchanges):
        yield "A request was longer than the history keeps, so its body is cut short here."


def code_block(text: str, language: str = "text") -> str:
    """Fence `text` so that nothing in it can end the block."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{visible(text).rstrip()}\n{fence}"
