"""Template filters and tags."""

import json
import re
from datetime import datetime
from typing import Any

from django import template
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString

from probes.audit.actors import Actor, Right
from probes.core import text
from probes.core.config import settings
from probes.core.turn import result
from probes.environments import lookup
from probes.environments.models import Environment
from probes.runs.models import Conversation

register = template.Library()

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
}


@register.filter
def visible(value: object) -> str:
    return "" if value is None else text.visible(str(value))


@register.filter
def excerpt(value: str, length: int) -> str:
    return text.visible(text.excerpt(value, length))


@register.filter
def prose(value: str) -> SafeString:
    """For the product's own messages, which put `names` between backticks."""
    return SafeString(re.sub("`([^`]+)`", r"<code>\1</code>", escape(visible(value))))


@register.filter
def pretty(value: Any) -> str:
    return text.visible(json.dumps(value, indent=2, ensure_ascii=False))


@register.filter
def number(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}"


@register.filter
def duration(ms: float | None) -> str:
    return "–" if ms is None else f"{ms:,.0f} ms" if ms < 1000 else f"{ms / 1000:,.1f} s"


@register.filter
def step_name(name: str) -> str:
    """Elsewhere in a timeline, "token" means the access token."""
    return "first text" if name == "first_token" else name.replace("_", " ")


@register.filter
def when(moment: datetime | None) -> SafeString | str:
    """A script turns it into the reader's local time."""
    return (
        format_html('<time datetime="{}">{}</time>', moment.isoformat(), f"{moment:%d %b %Y, %H:%M} UTC")
        if moment
        else "–"
    )


@register.filter
def badge(state: str) -> SafeString:
    return labelled_badge(state, state)


@register.simple_tag
def outcome_badge(outcome: str, cause: str | None = "", kind: str = "") -> SafeString:
    return labelled_badge(outcome, result.outcome_label(outcome, cause, kind))


@register.simple_tag
def labelled_badge(state: str, label: str) -> SafeString:
    tone = next((tone for tone, states in _TONES.items() if state in states), "plain")
    return format_html('<span class="badge {}">{}</span>', tone, label)


register.simple_tag(result.outcome_label)
register.filter(settings.plain_name)


@register.filter
def chip(environment: Environment) -> SafeString:
    tier = "" if environment.slug == environment.tier else f" · {environment.tier}"
    return format_html('<span class="chip tier-{}">{}{}</span>', environment.tier, environment.slug, tier)


@register.simple_tag
def switch_choices(active: Environment) -> dict[str, object]:
    found = lookup.nearest(active.application_id)
    return {"offered": found[: lookup.MOST_OFFERED], "more": len(found) > lookup.MOST_OFFERED}


@register.filter
def why_not(actor: Actor, wanted: str | Environment) -> str:
    """Given a right's name or an environment to work on, return why the actor may not."""
    return actor.why_not(Right[wanted] if isinstance(wanted, str) else Right.to_work_on(wanted.tier))


@register.simple_tag
def disabled(reason: str) -> SafeString | str:
    return format_html('disabled title="{}"', reason) if reason else ""


@register.simple_tag
def because(reason: str) -> SafeString | str:
    return format_html('<p class="because">{}</p>', reason) if reason else ""


@register.simple_tag(takes_context=True)
def continuable(context: template.Context, conversation: Conversation | None) -> bool:
    """Whether it is the reader's own, and on the current revision of the page's environment."""
    if not conversation:
        return False
    return (conversation.owner, conversation.revision_id) == (context["actor"].name, context["environment"].current_id)


@register.simple_tag(takes_context=True)
def current(context: template.Context, *views: str) -> SafeString | str:
    """Mark a link as the current page, if the view has one of these names."""
    match = context["request"].resolver_match
    return SafeString('aria-current="page"') if match and match.url_name in views else ""
