"""Applications: finding one by name, renaming one, and moving an environment to another.

One with no environment left is shown nowhere. Its row stays, so that moving an environment back restores its alerts.
"""

from django.db import IntegrityError, transaction
from django.db.models import QuerySet

from probes.audit.actors import Actor, Right
from probes.core.errors import Invalid, NotFound
from probes.environments.models import Application, Environment

_NAME_CHARACTERS = 60


def in_use() -> QuerySet[Application]:
    """Return those that have an environment, even an archived one."""
    return Application.objects.filter(pk__in=Environment.objects.values("application"))


def folded(name: str) -> str:
    """Names are the same whatever their letter case and spaces. SQLite knows only ASCII's cases, so Python compares."""
    return "".join(name.split()).casefold()


def find(name: str) -> Application:
    if found := named(name):
        return found
    known = ", ".join(application.name for application in in_use())
    raise NotFound(f"There is no application {name[:_NAME_CHARACTERS]!r}. There are: {known}.")


def to_join(actor: Actor, name: str) -> Application:
    """Return the application of this name, made if need be; without a name, the oldest. Call it in a transaction."""
    if not name.strip() and (oldest := in_use().order_by("id").first()):
        return oldest
    name = checked_name(name.strip() or Application.FIRST_NAME)
    if found := named(name):
        return found
    try:
        with transaction.atomic():
            made = Application.objects.create(name=name)
    except IntegrityError:  # someone else has just made it
        return find(name)
    actor.record("application.created", name)
    return made


def require_right_to_move(actor: Actor, environment: Environment, name: str) -> None:
    """A move changes who is alerted about the environment, so it takes the right that switching it off takes."""
    stays = folded(name) == folded(environment.application.name)
    actor.require(Right.to_work_on(environment.tier) if stays else Right.OPERATE, environment.slug)


def move(actor: Actor, environment: Environment, name: str) -> None:
    require_right_to_move(actor, environment, name)
    name, before = checked_name(name), environment.application
    if folded(name) == folded(before.name):
        return
    with transaction.atomic():
        after = to_join(actor, name)
        Environment.objects.filter(pk=environment.pk).update(application=after)
        actor.record("environment.moved", environment.slug, f"application: {before} → {after}")
    environment.application = after


def rename(actor: Actor, application: Application, name: str) -> None:
    actor.require(Right.OPERATE, application.name)
    name = checked_name(name, "name")
    if name == application.name:
        return
    taken = Invalid({"name": f"There is an application {name} already. To join it, move the environments there."})
    try:
        with transaction.atomic():
            if (other := named(name)) and other != application:
                if other.environments.exists():
                    raise taken
                other.delete()
            Application.objects.filter(pk=application.pk).update(name=name)
            actor.record("application.renamed", name, f"{application} → {name}")
    except IntegrityError:
        raise taken from None
    application.name = name


def named(name: str) -> Application | None:
    wanted = folded(name)
    return next((found for found in Application.objects.all() if folded(found.name) == wanted), None)


def checked_name(name: str, field: str = "application") -> str:
    name = " ".join(name.split())
    if not 0 < len(name) <= _NAME_CHARACTERS or not name.isprintable():
        raise Invalid({field: f"Use from 1 to {_NAME_CHARACTERS} printable characters."})
    return name
