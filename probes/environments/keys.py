"""The life of the encryption keys: making the first, checking that none is lost, and rotating."""

from collections.abc import Iterator

from django.apps import apps
from django.conf import settings
from django.db.models import QuerySet
from django.db.models.functions import Left

from probes.audit.actors import Actor, Right
from probes.core.errors import Unavailable
from probes.db import checkpoints
from probes.environments import vault
from probes.environments.models import Sealed, Secret

_BATCH = 200


def check() -> None:
    """Raise if something is encrypted with a key that is not at hand."""
    known = vault.prefixes()
    # Conversations are many, so while there is any key they are checked as they are opened instead.
    for rows in _sealed_rows():
        if not known or rows.model is Secret:
            lost = rows.annotate(prefix=Left("ciphertext", vault.PREFIX_LENGTH)).exclude(prefix__in=known)
            if row := lost.first():
                raise vault.KeyMissing(row.ciphertext[: vault.PREFIX_LENGTH])


def ensure() -> None:
    """Make the first key, unless something is encrypted already: then a missing key stops everything."""
    check()
    if not vault.keys():
        vault.add_generated_key()


def rotate(actor: Actor) -> Iterator[int]:
    """Encrypt everything with the first key, and yield the running count.

    Each row is rewritten on its own and old keys stay, so this can be interrupted at any point.
    """
    actor.require(Right.ADMINISTER)
    if not settings.ENCRYPTION_KEYS:
        try:
            vault.add_generated_key()
        except OSError as error:
            raise Unavailable(f"{vault.location()} cannot be written: {error.strerror}. Nothing was changed.") from None
    count, damaged = 0, []
    for rows in _stale_rows():
        batch = list(rows[:_BATCH])
        while batch:
            for row in batch:
                old = row.ciphertext
                try:
                    row.seal(row.unseal())
                    count += rows.filter(pk=row.pk, ciphertext=old).update(ciphertext=row.ciphertext)
                except vault.Damaged:  # an old revision's cannot be mended, and must not hold up the rest
                    damaged.append(row.binding)
            checkpoints.make_if_due()
            yield count
            batch = list(rows.filter(pk__gt=batch[-1].pk)[:_BATCH])
    done = f"{count:,} values now use the key {vault.ids()[0]}"
    actor.record("keys.rotated", detail=done)
    if damaged:
        raise vault.Damaged(f"{done}. These are damaged, and still need their old key: {', '.join(damaged[:20])}.")
    yield count


def _sealed_rows() -> list[QuerySet[Sealed]]:
    models = [model for model in apps.get_models() if issubclass(model, Sealed)]
    return [model._default_manager.exclude(ciphertext="").order_by("pk") for model in models]


def _stale_rows() -> list[QuerySet[Sealed]]:
    return [rows.exclude(ciphertext__startswith=vault.prefixes()[0]) for rows in _sealed_rows()]
