"""Spacing scanners' requests evenly, so that together they keep to an environment's rate limit."""

import math
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from probes.core.errors import Busy
from probes.core.turn.result import Event
from probes.db.transactions import lend_connection, optional
from probes.environments.models import Environment
from probes.runs.probes import capacity
from probes.scans.endpoint.models import Pace

_LONGEST_WAIT = timedelta(seconds=20)
_MOST_WAITING = 64  # each holds one of the server's threads


class TooFast(Busy):
    code = "paced"

    def __init__(self, environment: Environment, retry_after: int) -> None:
        self.retry_after = retry_after
        super().__init__(
            f"{environment.slug} is limited to {environment.rate_limit} requests a minute, and this one would wait "
            f"too long for its turn. Send it again in {retry_after} s, or send fewer at once."
        )


def wait_for_turn(environment: Environment) -> float:
    """Return how many seconds it waited."""
    if not environment.rate_limit or not (seconds := reserve(environment)):
        return 0
    return pause(seconds)


def pause(seconds: float) -> float:
    """Return how long it lasted, which is less when ClippyOps is shutting down."""
    lend_connection()
    began = time.monotonic()
    capacity.here().stopping.wait(seconds)
    return time.monotonic() - began


@transaction.atomic
def reserve(environment: Environment) -> float:
    """Take the next free turn, and return the seconds until it comes."""
    interval, pace = _interval(environment), Pace.objects.filter(pk=environment.pk)
    longest = min(_LONGEST_WAIT, interval * _MOST_WAITING)
    Pace.objects.bulk_create([Pace(environment=environment, next_at=timezone.now())], ignore_conflicts=True)
    now = timezone.now()
    if pace.filter(next_at__lte=now).update(next_at=now + interval):
        return 0
    taken = pace.filter(next_at__lte=now + longest).update(next_at=F("next_at") + interval)
    next_at = pace.get().next_at  # the UPDATE's lock is still held, so this is the value that it wrote
    if not taken:
        raise TooFast(environment, max(1, math.ceil((next_at - now - longest).total_seconds())))
    return (next_at - interval - now).total_seconds()


def counting_retries(environment: Environment, events: Iterable[Event]) -> Iterator[Event]:
    """A probe's own retry does not queue, since its deadline is running. The requests behind it give up a turn."""
    for event in events:
        if event.kind == "retry" and environment.rate_limit:
            _skip_a_turn(environment)
        yield event


@optional(None)
def _skip_a_turn(environment: Environment) -> None:
    now, pace = timezone.now(), Pace.objects.filter(pk=environment.pk)
    pace.filter(next_at__lt=now).update(next_at=now)
    pace.update(next_at=F("next_at") + _interval(environment))


def _interval(environment: Environment) -> timedelta:
    assert environment.rate_limit
    return timedelta(minutes=1) / environment.rate_limit
