"""Sparing a target after a fault that no prompt can get past, so that a scan cannot lock an account."""

from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from probes.core.diagnosis.catalogue import CAUSES, Cause, Step
from probes.core.diagnosis.verdict import Outcome
from probes.core.errors import Refused
from probes.db import prepared
from probes.db.transactions import optional
from probes.environments.models import Environment
from probes.runs.models import RUNNING, Kind, Probe, ProbeResult
from probes.scans.endpoint.models import Hold

_FIRST_PAUSE = timedelta(minutes=1)
_DOUBLINGS = 4  # so the longest pause is 16 minutes
_LIKE_A_FIREWALL = ("endpoint_wrong", "route_missing", "redirected", "login_wall")  # and none is a failed login
MOST_IN_A_ROW = 8
_REAL = (Kind.PROBE, Kind.VALIDATION)


class Held(Refused):
    def __init__(self, hold: Hold) -> None:
        cause = CAUSES[hold.cause]
        self.code, self.probe = cause.code, hold.probe
        super().__init__(
            f"{cause.code}: {cause.summary} {cause.fix} This prompt was not sent. The target is next tried after "
            f"{hold.next_try_at:%H:%M:%S} UTC, or once the environment is edited or validated. (probe {hold.probe})"
        )


@prepared.Select
def _hold_on(environment: int) -> QuerySet[Hold]:
    return Hold.objects.filter(pk=environment)


def current(environment: Environment) -> Hold | None:
    """A hold ends with its revision, and with any later reply, such as a validation's."""
    if (hold := next(iter(_hold_on(environment.pk)), None)) is None:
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


def admit(environment: Environment, digest: str) -> Hold | None:
    """Raise Held, or else return the hold that this request puts to the test, if there is one."""
    hold = current(environment)
    if hold is None or hold.only_for not in ("", digest):
        return hold
    now, tries = timezone.now(), hold.tries + 1
    next_try_at = now + _FIRST_PAUSE * 2 ** min(tries, _DOUBLINGS)
    if hold.next_try_at <= now:
        if _as_read(hold).filter(tries=hold.tries).update(tries=tries, next_try_at=next_try_at):
            return hold
        hold.next_try_at = next_try_at  # another request has just taken this try
    raise Held(hold)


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
    first = {"revision": revision, "next_try_at": now + _FIRST_PAUSE, "only_for": "" if whatever_the_prompt else digest}
    current(environment)  # removes one that has ended
    hold, is_new = Hold.objects.get_or_create(environment=environment, defaults=fault | first)
    if is_new:
        return
    if hold.only_for and (whatever_the_prompt or hold.only_for != digest):
        may_be_this_prompt = cause.code in _LIKE_A_FIREWALL and _has_just_replied(environment)
        fault |= {"only_for": digest if may_be_this_prompt else "", "next_try_at": now + _FIRST_PAUSE}
    Hold.objects.filter(pk=hold.pk, revision=revision).update(**fault)


def _has_just_replied(environment: Environment) -> bool:
    """Like attacks come together, so a firewall turns several away in a row from a target that works."""
    finished = Probe.objects.filter(environment=environment, kind__in=_REAL).exclude(outcome=RUNNING)
    latest = finished.order_by("-id").values_list("revision", "outcome")[:MOST_IN_A_ROW]
    return (environment.revision.pk, Outcome.OK) in list(latest)


def _as_read(hold: Hold) -> QuerySet[Hold]:
    return Hold.objects.filter(pk=hold.pk, probe=hold.probe)
