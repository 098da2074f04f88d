"""Taking a request in with one query, which reads all that may have changed since its scan's last request."""

from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any

from django.db.models import Exists, F, OuterRef, Subquery
from django.utils import timezone

from probes.audit.actors import Actor
from probes.db.questions import Question
from probes.environments import lookup, permitted, vault
from probes.environments.models import CachedAuth, Environment, IssuedToken, Revision
from probes.runs.probes.supplies import Supplies
from probes.scans.endpoint import relay
from probes.scans.endpoint.models import Unanswered
from probes.scans.models import Scan

_SCANS_KEPT = 32


@dataclass(frozen=True)
class Intake:
    """How things stood when a request came. After a wait or a probe, they must be read again."""

    scan: Scan
    supplies: Supplies
    auth: CachedAuth | None
    may_be_held: bool
    has_repeats: bool


def admit(actor: Actor, model: str) -> Intake:
    """Refuse a request unless the endpoint is open to the actor. `model` is `SLUG` or `SLUG@SCAN_NAME`."""
    slug, _, name = model.partition("@")
    slug = slug.strip().lower()
    is_usual = lookup.SLUG.fullmatch(slug) and actor.reaches(slug) and relay.is_name(name)
    scan: Any = _scan_now(slug, relay.key_of(actor, name)).answer() if is_usual else None
    if scan is None or timezone.now() - scan.last_at > relay.WRITE_EVERY:
        found = relay.admit(actor, permitted.environment(actor, model.partition("@")[0]), name)
        scan = _scan_now(slug, found.key).answer_afresh()
    environment = scan.environment
    edition = (environment.current_id, scan.revised_at, tuple(vault.keys()))
    environment.current = _revision(*edition)
    relay.require_open(actor, environment)
    auth = scan.auth and CachedAuth(revision_id=edition[0], ciphertext=scan.auth, expires_at=scan.auth_expires_at)
    supplies = _supplies(environment, scan.pk, edition, scan.last_at, scan.newest_token)
    return Intake(scan, supplies, auth or None, scan.held_by is not None, scan.has_repeats)


@lru_cache(_SCANS_KEPT)
def _scan_now(slug: str, key: str) -> Question[Any]:
    issued = IssuedToken.objects.filter(environment=OuterRef("environment")).order_by("-id")
    scans = Scan.objects.filter(environment__slug=slug, key=key).select_related("environment")
    scans = scans.annotate(
        revised_at=F("environment__current__created_at"),
        auth=F("environment__current__cached_auth__ciphertext"),
        auth_expires_at=F("environment__current__cached_auth__expires_at"),
        held_by=F("environment__hold__probe"),
        newest_token=Subquery(issued.values("expires_at")[:1]),
        has_repeats=Exists(Unanswered.objects.filter(scan=OuterRef("pk"))),
    )
    return Question(scans)


@lru_cache(_SCANS_KEPT)
def _revision(number: int, made_at: datetime, keys: tuple[str, ...]) -> Revision:
    """One that is in use is never changed or erased. But a restore can reuse its id, and a rotation reseals it."""
    return lookup.revisions().get(pk=number)


@lru_cache(_SCANS_KEPT)
def _supplies(environment: Environment, scan: int, *marks: object) -> Supplies:
    """They are read again when a token is issued, and with the scan's `last_at`, which moves every few seconds."""
    return Supplies(environment, scan=scan)
