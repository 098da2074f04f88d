"""Adding, changing, testing, reading and removing destinations. A URL goes in, and never comes out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db import IntegrityError, transaction
from django.db.models import Count, Max, Q
from django.utils import timezone

from probes.audit.actors import Actor, Right
from probes.core.errors import Conflict, Invalid, NotFound
from probes.db import paging
from probes.environments.models import Application
from probes.watch.alerts import outbox, sender
from probes.watch.alerts.models import Alert, Delivery, Destination, Kind, State

_NAME_LENGTH = 60
_GONE = "That destination has been removed."

_LONGEST_TEXT = 4000
_SCHEME = r"[a-z][a-z0-9]{0,31}://"
_URL = re.compile(rf"([\"'`<“‘]?)({_SCHEME}.*)", re.IGNORECASE)
_ANOTHER = re.compile(rf"[\s,][\"']?{_SCHEME}", re.IGNORECASE)
_CLOSERS = {"<": ">", "“": "”", "‘": "’"}


def named(name: str) -> Destination:
    known = list(Destination.objects.all())
    for destination in known:
        if destination.name.casefold() == " ".join(name.split()).casefold():
            return destination
    names = ", ".join(destination.name for destination in known) or "none"
    raise NotFound(f"There is no destination of that name. There are: {names}.")


def numbered(number: int) -> Destination:
    if found := Destination.objects.filter(pk=number).first():
        return found
    raise NotFound(_GONE)


def add(actor: Actor, name: str, text: str, applications: Sequence[Application] | None = None) -> Destination:
    """`text` holds the URL. Without `applications`, it gets the alerts of all, including later ones."""
    actor.require(Right.ADMINISTER, "alerts")
    destination = Destination(name=_checked_name(name), set_by=actor.name)
    _check_choice(applications)
    _set_url(destination, text)
    try:
        with transaction.atomic():
            destination.save()
            _choose(destination, applications)
            actor.record("destination.added", destination.name, f"{destination.service}, for {scope_of(destination)}")
    except IntegrityError:
        raise _name_taken() from None
    return destination


def change(actor: Actor, destination: Destination, applications: Sequence[Application] | None, text: str = "") -> None:
    """Choose its applications and, with `text`, replace its URL. The alerts that wait are kept."""
    actor.require(Right.ADMINISTER, destination.name)
    _check_choice(applications)
    if replacing := bool(text.strip()):
        _set_url(destination, text)
    with transaction.atomic():
        row = Destination.objects.filter(pk=destination.pk)
        if not row.select_for_update().exists():
            raise NotFound(_GONE)
        _choose(destination, applications)
        detail = f"for {scope_of(destination)}"
        if replacing:
            row.update(
                ciphertext=destination.ciphertext, service=destination.service, set_by=actor.name, set_at=timezone.now()
            )
            _make_due(destination)
            detail += ", with a new URL"
        actor.record("destination.changed", destination.name, detail)


def remove(actor: Actor, destination: Destination) -> int:
    """Return how many alerts were still waiting for it."""
    actor.require(Right.ADMINISTER, destination.name)
    with transaction.atomic():
        if not Destination.objects.filter(pk=destination.pk).select_for_update().exists():
            raise NotFound(_GONE)
        waiting = destination.deliveries.filter(state=State.WAITING).count()
        destination.delete()
        actor.record("destination.removed", destination.name, f"Alerts that were waiting: {waiting}" if waiting else "")
    return waiting


def send_test(actor: Actor, destination: Destination, base_url: str) -> str:
    """Send a test at once, ahead of whatever waits, and only once. Return why it failed, or nothing if it arrived."""
    actor.require(Right.ADMINISTER, destination.name)
    lines = [f"{actor.name} sent this test to {destination.name}.", f"It gets the alerts of {scope_of(destination)}."]
    alert = Alert(kind=Kind.TEST, title="A test from ClippyOps", lines=lines, path="/alerts/")
    failure = outbox.send(destination, alert, base_url)
    with transaction.atomic():
        actor.record("destination.tested", destination.name, failure or "It was accepted.")
        if Destination.objects.filter(pk=destination.pk).select_for_update().exists():
            alert.save()
            state = State.GIVEN_UP if failure else State.DELIVERED
            destination.deliveries.create(alert=alert, state=state, tries=1, tried_at=timezone.now(), failure=failure)
            if not failure:
                _make_due(destination)
    return failure


def try_again(actor: Actor, destination: Destination) -> int:
    """End the wait before the next try, and return how many alerts are waiting."""
    actor.require(Right.ADMINISTER, destination.name)
    with transaction.atomic():
        if waiting := _make_due(destination):
            actor.record("destination.retried", destination.name)
    return waiting


def skip(actor: Actor, destination: Destination, delivery: int) -> None:
    """Give up one alert that a destination keeps refusing, so that those behind it can go."""
    actor.require(Right.ADMINISTER, destination.name)
    with transaction.atomic():
        if not destination.deliveries.filter(pk=delivery, state=State.WAITING).update(state=State.GIVEN_UP):
            raise Conflict("That alert is no longer waiting, so nothing was skipped.")
        actor.record("destination.skipped", destination.name, Delivery.objects.get(pk=delivery).alert.title)


def scope_of(destination: Destination) -> str:
    if destination.all_applications:
        return "all applications"
    return ", ".join(application.name for application in destination.applications.all()) or "no application"


def _make_due(destination: Destination) -> int:
    return destination.deliveries.filter(state=State.WAITING).update(next_try_at=timezone.now())


def _checked_name(typed: str) -> str:
    name = " ".join(typed.split())
    if "://" in name:
        raise Invalid({"name": "This looks like the URL, which is a secret. Give a name, such as team-chat."})
    if not (0 < len(name) <= _NAME_LENGTH and name.isprintable()):
        raise Invalid({"name": f"Use 1 to {_NAME_LENGTH} printable characters."})
    if name.casefold() in (taken.casefold() for taken in Destination.objects.values_list("name", flat=True)):
        raise _name_taken()
    return name


def _name_taken() -> Invalid:
    return Invalid({"name": "There is already a destination of that name."})


def _check_choice(applications: Sequence[Application] | None) -> None:
    if applications is not None and not applications:
        raise Invalid({"applications": "Choose at least one application, or all."})


def _choose(destination: Destination, applications: Sequence[Application] | None) -> None:
    destination.all_applications = applications is None
    destination.save(update_fields=["all_applications"])
    destination.applications.set(applications or [])


def _set_url(destination: Destination, text: str) -> None:
    url = url_in(text)
    answer = sender.examine(url)
    if answer.failure:
        raise Invalid({"url": answer.failure})
    destination.service = answer.service[:100]
    destination.seal(url)


def url_in(text: str) -> str:
    """Find the URL in what someone pasted or saved. No message repeats any of it.

    A title, comments, quotes and a leading `NAME=` or `- ` are passed over.
    """
    if len(text) > _LONGEST_TEXT:
        raise _bad_url(f"This is over the limit of {_LONGEST_TEXT:,} characters.")
    lines = [line for line in text.splitlines() if not line.lstrip("\ufeff \t").startswith(("#", ";"))]
    found = [match for line in lines if (match := _URL.search(line))]
    if not found:
        raise _bad_url("There is no URL here. Give a Slack or Teams webhook's address, or an Apprise URL.")
    if len(found) > 1 or _ANOTHER.search(found[0][2]):
        raise _bad_url("There is more than one URL here. Add a destination for each.")
    quote, url = found[0].groups()
    if quote:
        url = url.rpartition(_CLOSERS.get(quote, quote))[0] or url
    url = re.split(r"\s+#(?:\s|$)", url)[0].strip()
    if not url.isprintable():
        raise _bad_url("The URL holds an invisible character. Copy it again.")
    return url


def _bad_url(problem: str) -> Invalid:
    return Invalid({"url": problem})


# How destinations are doing, and the recent alerts.


@dataclass(frozen=True)
class Status:
    destination: Destination
    scope: str
    waiting: int
    delivered_at: datetime | None
    stuck: Delivery | None  # the first in line, if it has failed
    failed_test: Delivery | None  # the last thing that was tried, if it was a test that failed

    @property
    def label(self) -> str:
        if self.stuck or self.failed_test:
            return "failing"
        if self.waiting:
            return "sending"
        return "ok" if self.delivered_at else "not tried"


def statuses() -> list[Status]:
    counted = Destination.objects.prefetch_related("applications").annotate(
        waiting=Count("deliveries", filter=Q(deliveries__state=State.WAITING)),
        delivered_at=Max("deliveries__tried_at", filter=Q(deliveries__state=State.DELIVERED)),
    )
    stuck = {row.destination_id: row for row in outbox.first_in_line().filter(tries__gt=0).select_related("alert")}
    tests = paging.newest(Delivery.objects.filter(alert__environment=None), "destination")
    failed_tests = {row.destination_id: row for row in tests.filter(state=State.GIVEN_UP)}
    found = []
    for destination in sorted(counted, key=lambda destination: destination.name.casefold()):
        test = failed_tests.get(destination.pk)
        if (
            test
            and test.tried_at
            and test.tried_at < max(destination.set_at, destination.delivered_at or test.tried_at)
        ):
            test = None
        scope = scope_of(destination)
        found.append(
            Status(destination, scope, destination.waiting, destination.delivered_at, stuck.get(destination.pk), test)
        )
    return found


def page(before: int | None, size: int) -> tuple[list[Alert], int | None]:
    alerts = Alert.objects.select_related("environment__current").prefetch_related("deliveries__destination")
    return paging.page(alerts, before, size)
