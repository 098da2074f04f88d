"""The auth cache that workers and the CLI share: encrypted, and tied to one revision."""

import json
from datetime import timedelta

from django.utils import timezone

from probes.core.errors import Unavailable
from probes.core.turn.authcache import Auth
from probes.environments.models import CachedAuth, Revision
from probes.environments.optional import optional

_CLAIM = timedelta(seconds=15)  # after this, a turn that is stuck no longer holds up the others
_LONGEST_SECONDS = 30 * 86400


class StoredAuthCache:
    def __init__(self, revision: Revision) -> None:
        self._revision = revision
        self._row = CachedAuth.objects.filter(revision=revision)
        self._claimed = False
        self._ciphertext = ""

    @optional(None)
    def get(self) -> Auth | None:
        row = next(iter(self._row.all()), None)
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
        row, _ = CachedAuth.objects.get_or_create(revision=self._revision)
        now = timezone.now()
        free = self._row.filter(expires_at__lte=now, claimed_until__lte=now)
        self._claimed = row.claimed_until <= now and bool(free.update(claimed_until=now + _CLAIM))
        return self._claimed

    @optional(None)
    def put(self, auth: Auth, ttl: float) -> None:
        now = timezone.now()
        expires = now + timedelta(seconds=max(0, min(ttl, _LONGEST_SECONDS)))
        row = CachedAuth(revision=self._revision, expires_at=expires, claimed_until=now)
        try:
            row.seal(json.dumps(auth))
        except Unavailable:  # the key went missing during the turn
            return
        fields = ["ciphertext", "expires_at", "claimed_until"]
        CachedAuth.objects.bulk_create([row], update_conflicts=True, update_fields=fields, unique_fields=["revision"])
        self._claimed, self._ciphertext = False, row.ciphertext

    @optional(None)
    def release(self) -> None:
        if self._claimed:
            self._claimed = False
            self._row.update(claimed_until=timezone.now())

    @optional(None)
    def drop(self) -> None:
        self._row.filter(ciphertext=self._ciphertext).update(ciphertext="", expires_at=timezone.now())
