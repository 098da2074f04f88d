"""Storing alerts, and delivering them: each destination's in order, by whichever server process claims it."""

import hashlib
import logging
import threading
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from django.db import Error, connection, transaction
from django.db.models import F, Min, Q, QuerySet
from django.utils import timezone

from probes.core.errors import Unavailable
from probes.core.text import excerpt, visible
from probes.core.turn import tokens
from probes.core.wire.redaction import Redactor
from probes.environments.models import Environment, Secret
from probes.environments.tokens import StoredIssuedTokens
from probes.watch.alerts import sender
from probes.watch.alerts.message import Message
from probes.watch.alerts.models import Alert, Delivery, Destination, Kind, State, UsedKey

log = logging.getLogger(__name__)

_TITLE_LENGTH = 150
_LINE_LENGTH = 600
_MOST_LINES = 20
_CLAIM = timedelta(seconds=sender.SECONDS + 15)
_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 5, 300
_LATE = timedelta(minutes=5)
_TONES: dict[str, str] = {
    Kind.BROKEN: "failure",
    Kind.SCAN_FAILING: "failure",
    Kind.MENDED: "success",
    Kind.RESUMED: "info",
    Kind.TEST: "info",
}


# Storing. Nothing is sent from here, so a dead destination costs the caller nothing.


def is_wanted(environment: Environment) -> bool:
    """Whether any destination would get an alert about `environment`."""
    return _destinations_of(environment).exists()


def store(
    environment: Environment,
    kind: Kind,
    key: str,
    title: str,
    lines: Sequence[str],
    path: str,
    *,
    is_open: bool = False,
) -> bool:
    """Store an alert for each destination of the environment's application, unless `key` has been used before.

    `path` is the dashboard page to link to. The environment's secrets are masked here, but a target's reply must
    never be passed. It is safe to call inside a transaction.
    """
    digest = hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()
    if UsedKey.objects.filter(digest=digest).exists():
        return False
    redactor = _redactor_of(environment)
    title = _one_line(redactor.scrub(title), _TITLE_LENGTH)
    lines = [_one_line(redactor.scrub(line), _LINE_LENGTH) for line in lines if line.strip()]
    if len(lines) > _MOST_LINES:
        lines = [*lines[: _MOST_LINES - 1], f"There are {len(lines) - _MOST_LINES + 1} more lines."]
    with transaction.atomic():
        _, is_new = UsedKey.objects.get_or_create(digest=digest)
        if is_new:
            alert = Alert.objects.create(
                environment=environment, kind=kind, key=key, title=title, lines=lines, path=path, is_open=is_open
            )
            # Locked, so that a destination that is removed at this moment does not undo the caller's transaction.
            destinations = _destinations_of(environment).select_for_update(no_key=True).order_by("id")
            Delivery.objects.bulk_create(
                Delivery(alert=alert, destination=to, destination_name=to.name) for to in destinations
            )
    return is_new


def _destinations_of(environment: Environment) -> QuerySet[Destination]:
    chosen = Destination.applications.through.objects.filter(application=environment.application_id)
    return Destination.objects.filter(Q(all_applications=True) | Q(pk__in=chosen.values("destination")))


def _redactor_of(environment: Environment) -> Redactor:
    """Earlier values count too: an alert may quote what a change replaced."""
    values = {}
    for secret in Secret.objects.filter(environment=environment):
        with suppress(Unavailable):  # a lost key is itself a reason for an alert
            values[f"{secret.pk}/{secret.name}"] = secret.unseal()
    return tokens.redactor_for(values, StoredIssuedTokens(environment.revision).unexpired())


def _one_line(text: str, length: int) -> str:
    return visible(excerpt(text, length))


# Delivering.


def start_due(base_url: str) -> list[threading.Thread]:
    """Give each destination that has an alert due a thread of its own, so that none waits for another."""
    threads = [
        threading.Thread(target=_work_through, args=(destination, base_url), name="alerts", daemon=True)
        for destination in Destination.objects.filter(pk__in=_due().values("destination"))
        if destination.claim(_CLAIM)
    ]
    for thread in threads:
        thread.start()
    return threads


def first_in_line() -> QuerySet[Delivery]:
    """Each destination's oldest waiting delivery, which the others wait behind."""
    firsts = Delivery.objects.filter(state=State.WAITING).values("destination").annotate(first=Min("id"))
    return Delivery.objects.filter(pk__in=firsts.values("first"))


def attempt(delivery: Delivery, destination: Destination, base_url: str) -> str:
    """Try a delivery once, and return why that failed, or nothing if it arrived.

    The try is stored first, as unanswered, so that is what a crash leaves.
    """
    row = Delivery.objects.filter(pk=delivery.pk)
    earlier = delivery.failure if delivery.url_set_at == destination.set_at else ""
    begun = {"tries": F("tries") + 1, "unanswered": F("unanswered") + 1, "url_set_at": destination.set_at}
    if not row.filter(state=delivery.state).update(tried_at=timezone.now(), failure=earlier, **begun):
        return "It was skipped."
    answer = _send(destination, delivery.alert, base_url)
    now = timezone.now()
    ended = {"tried_at": now, "failure": answer.failure, "unanswered": F("unanswered") - int(not answer.is_unknown)}
    if not answer.failure:
        row.update(state=State.DELIVERED, **ended)
        return ""
    wait = timedelta(seconds=min(_FIRST_WAIT_SECONDS * 2 ** min(delivery.tries, 10), _LONGEST_WAIT_SECONDS))
    is_replaced = not Destination.objects.filter(pk=destination.pk, set_at=destination.set_at).exists()
    row.update(next_try_at=now if is_replaced else now + wait, **ended)
    return answer.failure


def _send(destination: Destination, alert: Alert, base_url: str) -> sender.Answer:
    try:
        url = destination.unseal()
    except Unavailable as error:
        return sender.Answer(failure=str(error))
    lines = list(alert.lines)
    if timezone.now() - alert.at > _LATE:
        lines.insert(0, f"This alert is late: it is from {alert.at:%Y-%m-%d at %H:%M} UTC.")
    if not connection.in_atomic_block:
        connection.close()  # a slow destination must not hold one of the pool's connections
    message = Message(alert.title, lines, base_url + alert.path, _TONES.get(alert.kind, "warning"))
    return sender.send(url, message)


def _due() -> QuerySet[Delivery]:
    return first_in_line().filter(next_try_at__lte=timezone.now())


def _work_through(claimed: Destination, base_url: str) -> None:
    due = Delivery.objects.filter(destination=claimed, state=State.WAITING).select_related("alert", "destination")
    try:
        while (delivery := due.first()) and delivery.next_try_at <= timezone.now() and claimed.renew(_CLAIM):
            failure = attempt(delivery, delivery.destination or claimed, base_url)  # the URL may be newer
            if failure and failure != delivery.failure:
                log.warning("An alert to %s was not delivered, and will be tried again. %s", claimed.name, failure)
        claimed.release()
    except Error as error:
        log.error("Alerts to %s stopped, and will go on when the claim lapses: %s", claimed.name, error)
    finally:
        connection.close()
