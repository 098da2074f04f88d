"""Adding, changing, testing, reading and removing destinations. A URL goes in, and never comes out."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db import IntegrityError, transaction
from django.db.models import Count, F, Max, OuterRef, Q, QuerySet, Subquery, Value
from django.utils import timezone

from probes.audit.actors import Actor, Right
from probes.core.errors import Conflict, Invalid, NotFound
from probes.db import paging
from probes.environments.models import Application
from probes.watch.alerts import outbox, sender
from probes.watch.alerts.models import Alert, Delivery, Destination, Kind, State
from probes.watch.models import Schedule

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


def change(
    actor: Actor,
    destination: Destination,
    applications: Sequence[Application] | None,
    text: str = "",
    *,
    choose: bool = True,
) -> None:
    """With `choose`, set its applications, and with `text`, replace its URL. The alerts that wait are kept."""
    actor.require(Right.ADMINISTER, destination.name)
    _check_choice(applications)
    if replacing := bool(text.strip()):
        _set_url(destination, text)
    with transaction.atomic():
        _lock(destination)
        if choose:
            _choose(destination, applications)
        detail = f"for {scope_of(destination)}"
        if replacing:
            Destination.objects.filter(pk=destination.pk).update(
                ciphertext=destination.ciphertext, service=destination.service, set_by=actor.name, set_at=timezone.now()
            )
            _make_due(destination)
            detail += ", with a new URL"
        actor.record("destination.changed", destination.name, detail)


def remove(actor: Actor, destination: Destination) -> int:
    """Return how many alerts were still waiting for it. The record of its deliveries stays."""
    actor.require(Right.ADMINISTER, destination.name)
    with transaction.atomic():
        _lock(destination)
        waiting = destination.deliveries.filter(state=State.WAITING).update(state=State.GIVEN_UP)
        destination.delete()
        actor.record("destination.removed", destination.name, f"Alerts that were waiting: {waiting}" if waiting else "")
    return waiting


def send_test(actor: Actor, destination: Destination, base_url: str) -> str:
    """Send a test at once, ahead of whatever waits, and only once. Return why it failed, or nothing if it arrived."""
    actor.require(Right.ADMINISTER, destination.name)
    lines = [f"{actor.name} sent this test to {destination.name}.", f"It gets the alerts of {scope_of(destination)}."]
    with transaction.atomic():
        _lock(destination)
        alert = Alert.objects.create(kind=Kind.TEST, title="A test from ClippyOps", lines=lines, path="/alerts/")
        delivery = destination.deliveries.create(alert=alert, destination_name=destination.name, state=State.GIVEN_UP)
    failure = outbox.attempt(delivery, destination, base_url)
    with transaction.atomic():
        actor.record("destination.tested", destination.name, failure or "It was accepted.")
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


def _lock(destination: Destination) -> None:
    if not Destination.objects.filter(pk=destination.pk).select_for_update().exists():
        raise NotFound(_GONE)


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
        raise _bad_url("There is no URL here. Give a webhook's address, or an Apprise URL.")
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
    """All but `waiting` is about its present URL."""

    destination: Destination
    scope: str
    waiting: int
    delivered_at: datetime | None
    stuck: Delivery | None  # the first in line, if it has failed
    last: Delivery | None  # whatever was tried last

    @property
    def failure(self) -> str:
        tried = self.stuck or self.last
        return tried.failure if tried else ""

    @property
    def label(self) -> str:
        if self.failure:
            return "failing"
        if self.waiting:
            return "sending"
        if not self.last:
            return "not tried"
        return "ok" if self.last.state == State.DELIVERED else "unknown"


def statuses() -> list[Status]:
    tried = Delivery.objects.filter(destination=OuterRef("pk"), url_set_at=OuterRef("set_at")).order_by("-tried_at")
    counted = Destination.objects.prefetch_related("applications").annotate(
        waiting=Count("deliveries", filter=Q(deliveries__state=State.WAITING)),
        delivered_at=Max(
            "deliveries__tried_at", filter=Q(deliveries__state=State.DELIVERED, deliveries__url_set_at=F("set_at"))
        ),
        last=Subquery(tried.values("pk")[:1]),
    )
    stuck = {row.destination_id: row for row in _failing(outbox.first_in_line()).select_related("alert")}
    last = Delivery.objects.in_bulk([destination.last for destination in counted if destination.last])
    return [
        Status(to, scope_of(to), to.waiting, to.delivered_at, stuck.get(to.pk), last.get(to.last))
        for to in sorted(counted, key=lambda destination: destination.name.casefold())
    ]


def _failing(deliveries: QuerySet[Delivery]) -> QuerySet[Delivery]:
    return deliveries.filter(state=State.WAITING, url_set_at=F("destination__set_at")).exclude(failure="")


def open_alerts() -> QuerySet[Alert]:
    """Leave out what nobody expects to work or to be checked any more."""
    in_use = Alert.objects.filter(is_open=True, environment__enabled=True, environment__archived=False)
    return in_use.filter(Q(kind=Kind.BROKEN) | Q(environment__in=Schedule.objects.values("environment")))


def needing_attention() -> Counter[str]:
    """Count the alerts that are `open` and those that are `stuck`, in one query that reads only those."""
    opened = open_alerts().order_by().values_list(Value("open"))
    stuck = _failing(Delivery.objects.order_by()).values_list(Value("stuck"))
    return Counter(word for (word,) in opened.union(stuck, all=True))


def in_full(alerts: QuerySet[Alert]) -> QuerySet[Alert]:
    return alerts.select_related("environment__current").prefetch_related("deliveries")


def page(before: int | None, size: int) -> tuple[list[Alert], int | None]:
    return paging.page(in_full(Alert.objects.all()), before, size)
