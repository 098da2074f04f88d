"""The filters and tags that every template has, apart from the badges and those for words."""

import json
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from django import template
from django.templatetags.static import static
from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString

from clippyops.pages.parts import textdiff
from clippyops.pages.parts.words import number, visible
from probes.audit.actors import Actor, Right
from probes.core import text
from probes.core.config import settings
from probes.core.turn.result import went_without_token
from probes.environments import lookup
from probes.environments.diff import Difference
from probes.environments.models import Environment
from probes.runs.models import Conversation, who
from probes.scans import findings

register = template.Library()
register.filter(went_without_token)
register.filter(who)


@register.filter
def code_list(names: Iterable[str]) -> SafeString:
    return format_html_join(", ", "<code>{}</code>", ((name,) for name in names))


@register.filter
def changed_runs(change: Difference) -> textdiff.Runs:
    return textdiff.changes_in_context(change.before or "", change.after or "")


@register.filter
def marked(runs: textdiff.Runs) -> SafeString:
    """Built here, since the box that shows it would also show a template's line breaks."""
    return SafeString("".join(_marked_run(mark, run) for mark, run in runs))


def _marked_run(mark: str, run: str) -> SafeString:
    if mark == "skipped":
        return format_html('<span class="muted"> [… {} characters the same …] </span>', number(len(run)))
    if mark == "same":
        return escape(visible(run))
    return format_html("<{0}>{1}</{0}>", mark, visible(run))


@register.filter
def pretty(value: Any) -> str:
    return text.visible(json.dumps(value, indent=2, ensure_ascii=False))


@register.filter
def duration(ms: float | None) -> str:
    return "–" if ms is None else f"{ms:,.0f} ms" if ms < 1000 else f"{ms / 1000:,.1f} s"


@register.filter
def step_name(name: str) -> str:
    """Elsewhere in a timeline, "token" means the access token."""
    return "first text" if name == "first_token" else name.replace("_", " ")


@register.filter
def finding_label(kind: str) -> str:
    return findings.Kind(kind).label


@register.filter
def when(moment: datetime | None) -> SafeString | str:
    """A script turns it into the reader's local time."""
    return (
        format_html('<time datetime="{}">{}</time>', moment.isoformat(), f"{moment:%d %b %Y, %H:%M} UTC")
        if moment
        else "–"
    )


register.filter(settings.plain_name)


@register.simple_tag
def script(name: str) -> SafeString:
    return format_html('<script type="module" src="{}"></script>', static(name))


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
