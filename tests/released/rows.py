"""The stored rows, read through the names that their release gave to models and fields."""

from django.apps import apps
from django.db import models

PACKAGES = ("clippyops", "probes")


def layout():
    """Return each model's `module:Class`, and the names of its fields."""
    ours = [model for model in apps.get_models() if model.__module__.startswith(PACKAGES)]
    return {
        f"{model.__module__}:{model.__name__}": [field.name for field in model._meta.fields + model._meta.many_to_many]
        for model in ours
    }


def read(released_layout):
    """Return each model's rows by their keys. An encrypted value is given decrypted too, as `unsealed`."""
    tables, by_table = {}, {model._meta.db_table: model for model in apps.get_models()}
    for place, fields in released_layout.items():
        module, _, name = place.partition(":")
        rows = by_table[f"{module.split('.')[-2]}_{name.lower()}"]._default_manager.all()
        tables[place] = {str(row.pk): _values(row, fields) for row in rows}
    return tables


def _values(row, fields):
    values = {field: _plain(getattr(row, field)) for field in fields}
    if values.get("ciphertext"):
        values["unsealed"] = row.unseal()
    return values


def _plain(value):
    if isinstance(value, models.Model):
        return value.pk
    if isinstance(value, models.Manager):
        return sorted(row.pk for row in value.all())
    return value if isinstance(value, str | int | float | list | dict | None) else str(value)
