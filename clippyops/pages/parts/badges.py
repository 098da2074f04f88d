"""Which colour a state has, and the badges and chips that show it. Every template has these filters and tags."""

from functools import cache

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from probes.core.drill.report import FaultResult
from probes.core.text import counted
from probes.core.turn.result import outcome_label
from probes.environments.models import Environment
from probes.scans.checks.models import Check
from probes.scans.summary import Summary
from probes.watch.alerts import destinations
from probes.watch.alerts.models import Alert, Kind
from probes.watch.models import Mark

register = template.Library()
register.simple_tag(outcome_label)

_TONES = {
    "good": ("ok", "validated", "passed", "set", "ACTIVE", "ONLINE"),
    "bad": ("error", "failing", "broken", "failed", "missing", "OFFLINE"),
    "warn": (
        "partial",
        "empty",
        "no_content",
        "blocked",
        "stale",
        "warned",
        "warning",
        "out of date",
        "no result",
        "DRAFT",
    ),
    "tool": ("Called a tool",),
}
_ALERT_TONES: dict[str, str] = {Kind.BROKEN: "bad", Kind.SCAN_FAILING: "bad", Kind.RESUMED: "plain", Kind.TEST: "plain"}
_WATCH_MARKS: dict[str, tuple[str, str]] = {Mark.PASSED: ("good", "✓"), Mark.FAILED: ("bad", "✕")}


def _badge(tone: str, label: str) -> SafeString:
    return format_html('<span class="badge {}">{}</span>', tone, label)


@register.simple_tag
def labelled_badge(state: str, label: str) -> SafeString:
    return _badge(next((tone for tone, states in _TONES.items() if state in states), "plain"), label)


@register.filter
def badge(state: str) -> SafeString:
    return labelled_badge(state, state)


@register.simple_tag
def outcome_badge(outcome: str, cause: str | None = "", kind: str = "") -> SafeString:
    return labelled_badge(outcome, outcome_label(outcome, cause, kind))


@register.filter
def fault_badge(fault: FaultResult) -> SafeString:
    if fault.is_scored:
        return _badge("bad", fault.label)
    return _badge("warn" if fault.advice else "good", fault.label)


@register.filter
def scan_badge(scan: Summary) -> SafeString:
    counts = scan.counts
    unanswered = f"{counts.unanswered:,} of {counts.prompts:,} unanswered{', and a leak' if counts.leaks else ''}"
    return _badge(scan.trust.tone, unanswered if counts.unanswered else scan.trust.label)


@register.filter
def check_badge(check: Check) -> SafeString:
    return _badge(check.score.trust.tone, check.score.trust.label) if check.has_report else badge(check.state)


@register.filter
def alert_badge(alert: Alert) -> SafeString:
    if alert.kind == Kind.MENDED:
        return _badge("good", "Works again")
    return _badge(_ALERT_TONES.get(alert.kind, "warn"), alert.get_kind_display())


@register.simple_tag
def attention_badge() -> SafeString | str:
    """For the header: what is open or stuck, or nothing."""
    found = destinations.needing_attention()
    words = [counted(found[state], f"{state} alert") for state in ("open", "stuck") if found[state]]
    return _badge("bad", ", ".join(words)) if words else ""


@register.filter
@cache
def watch_mark(mark: str) -> SafeString:
    return format_html('<span class="{}">{}</span>', *_WATCH_MARKS.get(mark, ("plain", "–")))


@register.filter
def chip(environment: Environment) -> SafeString:
    tier = "" if environment.slug == environment.tier else f" · {environment.tier}"
    return format_html('<span class="chip tier-{}">{}{}</span>', environment.tier, environment.slug, tier)
