"""The stored rows, by their tables and fields. Models may move and be renamed, but tables stay."""

from django.apps import apps
from django.db import models

PACKAGES = ("clippyops", "probes")


def layout():
    """Return the names of each table's fields."""
    return {
        table: [field.name for field in model._meta.fields + model._meta.many_to_many]
        for table, model in _models().items()
    }


def read(released_layout):
    """Return each table's rows by their keys. An encrypted value is given decrypted too, as `unsealed`."""
    present = _models()
    return {
        table: {str(row.pk): _values(row, fields) for row in present[table]._base_manager.all()}
        if table in present or table != "exports_platformlink"
        else _links()
        for table, fields in released_layout.items()
    }


def _links():
    """A link is now a claim and records. Return the rows that those add up to."""
    from probes.exports.models import PushClaim
    from probes.exports.platform import records

    links = {}
    for claim in PushClaim.objects.all():
        adapter, target = (records.of(claim.environment, subject) for subject in ("adapter", "target"))
        links[str(claim.pk)] = _values(claim, ("id", "environment", "process", "claimed_until")) | {
            "adapter_uuid": adapter.uuid,
            "channel_uuid": adapter.facts.get("channel") or None,
            "status": adapter.status.removeprefix("UNKNOWN"),
            "revision": adapter.revision,
            "creating_since": adapter.creation and str(adapter.creation.at),
            "unanswered_revision": adapter.unanswered and adapter.unanswered.revision,
            "activation_failure": adapter.failure.removeprefix("The adapter was not activated. "),
            "target_uuid": target.uuid,
            "target_name": (target.facts | target.asked).get("name", ""),
            "target_creating_since": target.creation and str(target.creation.at),
            "target_failure": target.failure,
        }
    return links


def _models():
    return {model._meta.db_table: model for model in apps.get_models() if model.__module__.startswith(PACKAGES)}


def _values(row, fields):
    values = {field: _plain(row, row._meta.get_field(field)) for field in fields}
    if values.get("ciphertext"):
        values["unsealed"] = row.unseal()
    return values


def _plain(row, field):
    value = getattr(row, field.attname)
    if isinstance(value, models.Manager):
        return sorted(value.values_list("pk", flat=True))
    return value if isinstance(value, str | int | float | list | dict | None) else str(value)
