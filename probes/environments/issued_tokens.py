"""The tokens that an environment was issued, kept encrypted across renewals and revisions so that they stay masked."""

import json
from contextlib import suppress
from datetime import datetime, timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from probes.audit import prepared
from probes.core.errors import Unavailable
from probes.core.turn.authcache import Auth
from probes.core.turn.issued_tokens import MOST_KEPT
from probes.environments.models import IssuedToken, Revision
from probes.environments.optional import optional

_LONGEST_SECONDS = 366 * 86400


@prepared.Select
def _unexpired(environment: int, now: datetime) -> QuerySet[IssuedToken]:
    return IssuedToken.objects.filter(environment=environment, expires_at__gt=now).order_by("-id")


class StoredIssuedTokens:
    def __init__(self, revision: Revision) -> None:
        self._revision = revision

    @optional(())
    def unexpired(self) -> list[Auth]:
        found = []
        for row in _unexpired(self._revision.environment_id, timezone.now()):
            with suppress(Unavailable):  # a damaged row must not stop every probe until it expires
                found.append(json.loads(row.unseal()))
        return found

    @optional(None)
    def keep(self, auth: Auth, seconds: float) -> None:
        now, revision = timezone.now(), self._revision
        expires = now + timedelta(seconds=min(seconds, _LONGEST_SECONDS))
        row = IssuedToken(environment_id=revision.environment_id, revision=revision, expires_at=expires)
        with suppress(Unavailable):  # the key went missing during the turn
            row.seal(json.dumps(auth))
            row.save()
        rows = IssuedToken.objects.filter(environment=revision.environment_id).order_by("-id")
        surplus = rows.filter(expires_at__gt=now).values("pk")[MOST_KEPT:]
        rows.filter(Q(expires_at__lte=now) | Q(pk__in=surplus)).delete()


def forget_expired() -> None:
    IssuedToken.objects.filter(expires_at__lte=timezone.now()).delete()
