"""Finding environments as one actor may see them. To a limited token, the others do not exist."""

from django.db.models import QuerySet

from probes.audit.actors import Actor
from probes.core.errors import NotFound
from probes.environments import lookup
from probes.environments.models import Environment


def in_use(actor: Actor) -> QuerySet[Environment]:
    found = lookup.in_use()
    return found if actor.environments is None else found.filter(slug__in=actor.environments)


def environment(actor: Actor, slug: str) -> Environment:
    if not actor.is_limited:
        return lookup.environment(slug)
    if actor.reaches(slug.strip().lower()):
        try:
            return lookup.environment(slug)
        except NotFound:
            pass  # its message names every environment
    else:
        actor.record("denied", slug, f"The token {actor.token} is limited to other environments.")
    named = in_use(actor).filter(openai_door=True) if actor.scan_only else in_use(actor)
    known = ", ".join(named.values_list("slug", flat=True)) or "none"
    raise NotFound(f"There is no environment {slug[:60]!r} for this token. It can use: {known}.")
