from functools import cached_property

from django.db import models
from django.utils import timezone

from probes.core.scripts.script import Key, Script
from probes.db.fields import AnyJSON, AnyText

ERASED_SOURCE = "# An administrator erased this version, since it held a secret.\n"


class Adapter(models.Model):
    name = models.SlugField(unique=True)
    bundled = models.BooleanField(default=False)

    class Meta:
        ordering = ["-bundled", "name"]


class Version(models.Model):
    """Never changed once it is made, so that what was validated stays what it was. It can only be erased."""

    adapter = models.ForeignKey(Adapter, models.PROTECT, related_name="versions")
    number = models.PositiveIntegerField()
    source = AnyText()
    keys = AnyJSON()
    generated = models.BooleanField(default=False)
    author = AnyText()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["adapter_id", "-number"]
        constraints = [models.UniqueConstraint(fields=["adapter", "number"], name="one_version_a_number")]

    def __str__(self) -> str:
        return f"{self.adapter.name} v{self.number}"

    @property
    def is_erased(self) -> bool:
        return bool(self.source == ERASED_SOURCE)

    @cached_property
    def script(self) -> Script:
        keys = tuple(Key(**key | {"choices": tuple(key["choices"])}) for key in self.keys)
        return Script(self.adapter.name, self.source, keys, self.adapter.bundled, self.generated)
