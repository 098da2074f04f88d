"""A probe as Markdown for a ticket, with a curl command that repeats it."""

import re

from probes.core.targets import curl
from probes.core.text import visible
from probes.core.turn.labels import outcome_label
from probes.runs.models import Kind, Probe
from probes.runs.results import ProbeResult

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
            _block("\n".join(diagnosis["evidence"])),
            "**Fix:** " + visible(diagnosis["fix"]).replace("<", "\\<").replace("[", "\\["),
        ]
    warnings = "\n".join(f"{warning['cause']}: {warning['summary']}" for warning in result["warnings"])
    calls = "\n".join(f"{call['name']} {call['arguments']}" for call in result["tool_calls"])
    quoted = {"Warnings": warnings, "Prompt": probe.prompt, "Reply": result["reply"], "Tool calls": calls}
    for title, text in quoted.items():
        if text:
            parts += [f"### {title}", _block(text if len(text) <= _QUOTED else text[:_QUOTED] + "…")]
    if commands := _reproduction(probe, result):
        parts += ["### Reproduce", _block(commands, "sh")]
    return "\n\n".join(parts) + "\n"


def _reproduction(probe: Probe, result: ProbeResult) -> str:
    revision = probe.revision
    if revision.script.profile and probe.kind != Kind.DRAFT:
        if revision.missing:
            return ""
        proxy = revision.settings.get("connection.proxy", "")
        options = curl.options(proxy, "ca.pem" if "connection.ca_bundle" in revision.settings else "")
        return curl.commands(revision.script.name, revision.vars, probe.prompt or "Hello", options)
    exchanges = [
        exchange for attempt in result["attempts"][-1:] for exchange in attempt["exchanges"] if exchange["main"]
    ]
    return "".join(
        curl.replay(exchange["method"], exchange["url"], exchange["request_headers"], exchange["request_body"])
        for exchange in exchanges
    )


def _block(text: str, language: str = "text") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{visible(text).rstrip()}\n{fence}"
