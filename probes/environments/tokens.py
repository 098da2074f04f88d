"""The auth cache that workers and the CLI share, and the tokens that stay masked after it. Both are encrypted."""

import json
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime, timedelta
from functools import cache
from typing import TYPE_CHECKING, Any

from django.db.models import Q, QuerySet
from django.utils import timezone

from probes.core.errors import Unavailable
from probes.core.turn.tokens import MOST_KEPT, Auth, TokenRequest
from probes.db.transactions import optional
from probes.environments.models import CachedAuth, IssuedToken, Revision

if TYPE_CHECKING:
    from pydantic import TypeAdapter

_CLAIM = timedelta(seconds=15)  # a turn that has died or is stuck does not extend it, and another takes over
_LONGEST_CACHED_SECONDS = 30 * 86400
_LONGEST_MASKED_SECONDS = 366 * 86400


class StoredAuthCache:
    """The token that probes send. It is tied to one revision."""

    def __init__(self, revision: Revision, just_read: CachedAuth | None = None) -> None:
        self._revision = revision
        self._just_read = just_read  # it spares the first look
        self._claimed_until: datetime | None = None
        self._ciphertext = ""

    @property
    def _row(self) -> QuerySet[CachedAuth]:
        return CachedAuth.objects.filter(revision=self._revision)

    @optional(None)
    def get(self) -> Auth | None:
        row, self._just_read = self._just_read or self._row.defer("request").first(), None
        if row is None or row.expires_at <= timezone.now():
            return None
        self._ciphertext = row.ciphertext
        try:
            auth: Auth = json.loads(row.unseal())
        except Unavailable:  # another token is quickly had
            self.drop()
            return None
        return auth

    @optional(True)
    def claim(self) -> bool:
        row, _ = CachedAuth.objects.defer("request").get_or_create(revision=self._revision)
        now = timezone.now()
        free = self._row.filter(expires_at__lte=now, claimed_until__lte=now)
        claimed = row.claimed_until <= now and bool(free.update(claimed_until=now + _CLAIM))
        self._claimed_until = now + _CLAIM if claimed else None
        return claimed

    @optional(None)
    def put(self, auth: Auth, ttl: float) -> None:
        now = timezone.now()
        expires = now + timedelta(seconds=max(0, min(ttl, _LONGEST_CACHED_SECONDS)))
        row = CachedAuth(revision=self._revision, expires_at=expires, claimed_until=now)
        try:
            row.seal(json.dumps(auth))
        except Unavailable:  # the key went missing during the turn
            return
        fields = ["ciphertext", "expires_at", "claimed_until", "request", "failed_at"]
        CachedAuth.objects.bulk_create([row], update_conflicts=True, update_fields=fields, unique_fields=["revision"])
        self._claimed_until, self._ciphertext = None, row.ciphertext

    @optional(None)
    def release(self) -> None:
        if self._claimed_until:
            self._row.filter(claimed_until=self._claimed_until, failed_at=None).update(request=None)
            self._update_claim(None)

    @optional(None)
    def drop(self) -> None:
        self._row.filter(ciphertext=self._ciphertext).update(ciphertext="", expires_at=timezone.now())

    @optional(None)
    def report(self, request: TokenRequest) -> None:
        self._update_claim(timezone.now() + _CLAIM, request=asdict(request), failed_at=None)

    @optional(None)
    def fail(self, request: TokenRequest) -> None:
        self._update_claim(None, request=asdict(request), failed_at=timezone.now())

    @optional(None)
    def failure(self, within: float) -> TokenRequest | None:
        return self._request(failed_at__gte=timezone.now() - timedelta(seconds=within))

    @optional(None)
    def under_way(self) -> TokenRequest | None:
        return self._request(failed_at=None)

    def _update_claim(self, until: datetime | None, **fields: Any) -> None:
        """Extend or end this turn's claim. One that has lapsed may be another's by now, and is left alone."""
        if self._claimed_until:
            own = self._row.filter(claimed_until=self._claimed_until)
            self._claimed_until = until if own.update(claimed_until=until or timezone.now(), **fields) else None

    def _request(self, **conditions: Any) -> TokenRequest | None:
        stored = self._row.filter(**conditions).values_list("request", flat=True).first()
        return _reader().validate_python(stored) if stored else None


@cache
def _reader() -> "TypeAdapter[TokenRequest]":
    from pydantic import TypeAdapter  # slow to import, and only a failure needs it

    return TypeAdapter(TokenRequest)


class StoredIssuedTokens:
    """The tokens that an environment was issued, kept across renewals and revisions so that they stay masked."""

    def __init__(self, revision: Revision) -> None:
        self._revision = revision

    @optional(())
    def unexpired(self) -> list[Auth]:
        return self.read()

    def read(self) -> list[Auth]:
        found = []
        rows = IssuedToken.objects.filter(environment=self._revision.environment_id, expires_at__gt=timezone.now())
        for row in rows.order_by("-id"):
            with suppress(Unavailable):  # a damaged row must not stop every probe until it expires
                found.append(json.loads(row.unseal()))
        return found

    @optional(None)
    def keep(self, auth: Auth, seconds: float) -> None:
        now, revision = timezone.now(), self._revision
        expires = now + timedelta(seconds=min(seconds, _LONGEST_MASKED_SECONDS))
        row = IssuedToken(environment_id=revision.environment_id, revision=revision, expires_at=expires)
        with suppress(Unavailable):  # the key went missing during the turn
            row.seal(json.dumps(auth))
            row.save()
        rows = IssuedToken.objects.filter(environment=revision.environment_id).order_by("-id")
        surplus = rows.filter(expires_at__gt=now).values("pk")[MOST_KEPT:]
        rows.filter(Q(expires_at__lte=now) | Q(pk__in=surplus)).delete()


def forget_expired() -> None:
    IssuedToken.objects.filter(expires_at__lte=timezone.now()).delete()
