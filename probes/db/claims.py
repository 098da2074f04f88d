"""A row that one process holds at a time: until it lets go or ends, or its claim lapses."""

from datetime import datetime, timedelta

from django.db import models
from django.utils import timezone

from probes.db import processes


class Claimable(models.Model):
    process = models.CharField(max_length=300, blank=True)
    claimed_until = models.DateTimeField(null=True)

    class Meta:
        abstract = True

    def claim(self, duration: timedelta) -> bool:
        is_held = self.claimed_until and self.claimed_until > timezone.now() and not processes.is_gone(self.process)
        return not is_held and self.renew(duration)

    def renew(self, duration: timedelta) -> bool:
        return self._move_claim(processes.this(), timezone.now() + duration)

    def release(self) -> None:
        self._move_claim("", None)

    def _move_claim(self, process: str, until: datetime | None) -> bool:
        """Nothing changes if someone else has moved it since this row was read."""
        as_read = type(self)._default_manager.filter(pk=self.pk, process=self.process, claimed_until=self.claimed_until)
        if moved := as_read.update(process=process, claimed_until=until):
            self.process, self.claimed_until = process, until
        return bool(moved)
