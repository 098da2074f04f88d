"""Sparing a target after a fault that no prompt can get past, so that a scan cannot lock an account."""

import threading
import time
from collections.abc import Callable
from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from probes.core.diagnosis.catalogue import CAUSES, Cause, Step
from probes.core.diagnosis.verdict import Outcome
from probes.core.errors import Busy, Refused
from probes.db.transactions import optional
from probes.environments.models import Environment
from probes.runs.models import RUNNING, Kind, Probe, ProbeResult
from probes.runs.probes import capacity
from probes.scans.endpoint import pace
from probes.scans.endpoint.models import Hold
from probes.scans.models import IDLE

QUICK_PAUSES = tuple(timedelta(seconds=seconds) for seconds in (2, 6, 18))  # few, since each can cost a login
_LONGEST_WAIT_SECONDS = 45
_LOOK_SECONDS = 0.25
_waiting = threading.BoundedSemaphore(64)  # each holds one of the server's threads
_FIRST_PAUSE = timedelta(minutes=1)
_DOUBLINGS = 4  # so the longest pause is 16 minutes
_LIKE_A_FIREWALL = ("endpoint_wrong", "route_missing", "redirected", "login_wall")  # and none is a failed login
MOST_IN_A_ROW = 8
_REAL = (Kind.PROBE, Kind.VALIDATION)


class Held(Refused):
    def __init__(self, hold: Hold) -> None:
        cause = CAUSES[hold.cause]
        self.code, self.probe, self.is_brief = cause.code, hold.probe, _is_brief(hold)
        super().__init__(
            f"{cause.code}: {cause.summary} {cause.fix} This prompt was not sent. The target is next tried after "
            f"{hold.next_try_at:%H:%M:%S} UTC, or once the environment is edited or validated. (probe {hold.probe})"
        )


def current(environment: Environment) -> Hold | None:
    """A hold ends with its revision, and with any later reply, such as a validation's."""
    if (hold := Hold.objects.filter(pk=environment.pk).first()) is None:
        return None
    later_replies = Probe.objects.filter(
        environment=environment,
        outcome=Outcome.OK,
        pk__gt=hold.probe,
        started_at__gt=hold.failed_at,
        kind__in=_REAL,
    )
    if hold.revision == environment.revision.pk and not later_replies.exists():
        return hold
    _as_read(hold).delete()
    return None


def on_every_prompt(environment: Environment) -> Hold | None:
    hold = current(environment)
    return hold if hold and not hold.only_for else None


def is_brief(environment: Environment) -> bool:
    """Whether there is a hold that requests wait out."""
    hold = current(environment)
    return hold is not None and _is_brief(hold)


def _is_brief(hold: Hold) -> bool:
    """What a firewall turns away, it will turn away again."""
    return hold.may_pass and not (hold.only_for and hold.cause in _LIKE_A_FIREWALL)


def admit(environment: Environment, digest: str, look_up: Callable[[], Environment]) -> Hold | None:
    """Raise Held, or else return the hold that this request puts to the test, if there is one.

    While it waits out a brief hold, `look_up` gives the environment as it is now, or ends the wait by raising.
    """
    until = time.monotonic() + _LONGEST_WAIT_SECONDS
    while True:
        try:
            return _admit_now(environment, digest)
        except Held as held:
            if not held.is_brief or time.monotonic() >= until or capacity.here().stopping.is_set():
                raise
        if not _waiting.acquire(blocking=False):
            raise Busy("Too many requests are waiting for the target to answer again. Try again in a moment.")
        try:
            pace.pause(_LOOK_SECONDS)
        finally:
            _waiting.release()
        environment = look_up()


def _admit_now(environment: Environment, digest: str) -> Hold | None:
    hold = current(environment)
    if hold is None or hold.only_for not in ("", digest):
        return hold
    now, tries = timezone.now(), hold.tries + 1
    if hold.next_try_at <= now:
        next_try_at = now + _pause_after(hold, tries)
        if _as_read(hold).filter(tries=hold.tries).update(tries=tries, next_try_at=next_try_at):
            return hold
        hold.next_try_at = next_try_at  # another request has just taken this try
    raise Held(hold)


def _pause_after(hold: Hold, tries: int) -> timedelta:
    if _is_brief(hold):
        return QUICK_PAUSES[tries] if tries < len(QUICK_PAUSES) else _FIRST_PAUSE
    return _FIRST_PAUSE * (1 << min(tries, _DOUBLINGS))


@optional(None)
def update(environment: Environment, digest: str, result: ProbeResult, tested: Hold | None) -> None:
    """Begin, confirm or end a hold by a probe's result."""
    cause = CAUSES[result["diagnosis"]["cause"]] if result["diagnosis"] else None
    if cause and cause.stops_every_prompt:
        _begin_or_confirm(environment, digest, cause, result["id"])
    elif tested and result["outcome"] not in (Outcome.CANCELLED, Outcome.INVALID_INJECTION):
        _as_read(tested).delete()


def _begin_or_confirm(environment: Environment, digest: str, cause: Cause, probe: int) -> None:
    # A firewall can answer one attack with a login page or a 404. That must not cost the rest of the scan.
    whatever_the_prompt = cause.step is Step.TOKEN or cause.code == "quota_exhausted"
    now, revision = timezone.now(), environment.revision.pk
    fault = {"probe": probe, "cause": cause.code, "failed_at": now}
    only_for, may_pass = "" if whatever_the_prompt else digest, _replied_lately(environment)
    first: dict[str, object] = {"revision": revision, "only_for": only_for, "may_pass": may_pass}
    first["next_try_at"] = now + _pause_after(Hold(cause=cause.code, only_for=only_for, may_pass=may_pass), 0)
    current(environment)  # removes one that has ended
    hold, is_new = Hold.objects.get_or_create(environment=environment, defaults=fault | first)
    if is_new:
        return
    hold.cause = cause.code
    if hold.only_for and (whatever_the_prompt or hold.only_for != digest):
        may_be_this_prompt = cause.code in _LIKE_A_FIREWALL and _has_just_replied(environment)
        hold.only_for = digest if may_be_this_prompt else ""
        fault |= {"only_for": hold.only_for, "tries": 0, "next_try_at": now + _pause_after(hold, 0)}
    elif hold.may_pass and hold.tries >= len(QUICK_PAUSES):
        fault |= {"may_pass": False, "tries": 0, "next_try_at": now + _FIRST_PAUSE}
    Hold.objects.filter(pk=hold.pk, revision=revision).update(**fault)


def _replied_lately(environment: Environment) -> bool:
    replies = Probe.objects.filter(environment=environment, outcome=Outcome.OK, kind__in=_REAL)
    last = replies.order_by("-id").values_list("revision", "started_at").first()
    return last is not None and last[0] == environment.revision.pk and timezone.now() - last[1] < IDLE


def _has_just_replied(environment: Environment) -> bool:
    """Like attacks come together, so a firewall turns several away in a row from a target that works."""
    finished = Probe.objects.filter(environment=environment, kind__in=_REAL).exclude(outcome=RUNNING)
    latest = finished.order_by("-id").values_list("revision", "outcome")[:MOST_IN_A_ROW]
    return (environment.revision.pk, Outcome.OK) in list(latest)


def _as_read(hold: Hold) -> QuerySet[Hold]:
    return Hold.objects.filter(pk=hold.pk, probe=hold.probe)
