"""Erasing a secret that a script or a var held in clear: the versions that hold it, and its other stored copies.

No row is deleted, so the history keeps its shape.
"""

import ast
import html
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, quote_plus

from django.apps import apps
from django.db import connection, models, transaction

from probes.adapters.models import ERASED_SOURCE, Version
from probes.audit.actors import Actor, Right
from probes.core.errors import Invalid, Refused, Unconfirmed
from probes.core.scripts import assembly
from probes.core.wire.redaction import MASK
from probes.db import paging
from probes.db.fields import AnyJSON, AnyText, folded
from probes.environments.models import Environment, Revision

_SHORTEST = 6  # a shorter text stands in dates and ids by chance
_NAMES = ("user", "author", "actor", "owner", "set_by", "switched_by", "subject", "key")  # rows are found by these


@dataclass(frozen=True)
class Erasure:
    versions: list[str]
    copies: int  # how many other stored values held the secret

    @property
    def summary(self) -> str:
        erased = f"Erased {', '.join(self.versions)}. Other stored" if self.versions else "Stored"
        return (
            f"{erased} copies of the secret that were masked: {self.copies:,}. "
            "Backups, exports and the platform may still hold it, so replace the secret too."
        )


class _Secret:
    def __init__(self, value: str, spell: Callable[[str], str] = str) -> None:
        forms = {value, quote(value, safe=""), quote(value), quote_plus(value), html.escape(value)}
        forms |= {json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1]}
        self._pattern = re.compile("|".join(map(re.escape, sorted(map(spell, forms), key=len, reverse=True))))
        self.unescaped_part = spell(max(re.split(r"[^A-Za-z0-9]", value), key=len))  # the same in every form

    def is_in(self, value: Any) -> bool:
        return bool(self.masked(value) != value)

    def is_in_version(self, version: Version) -> bool:
        return self.is_in([version.source, _texts_in(version.source), version.keys])

    def masked(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self.masked(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self.masked(item) for item in value]
        return self._pattern.sub(MASK, value) if isinstance(value, str) else value


def erase(actor: Actor, version: Version, value: str, *, confirmed: bool) -> Erasure:
    """Erase each version that holds `value`, which is in the script of `version` or in a var of its revisions."""
    actor.require(Right.ADMINISTER, version.adapter.name)
    value = value.strip()
    if len(value) < _SHORTEST or not value.isprintable():
        raise Invalid(
            {"secret": f"Give one line of it, of {_SHORTEST} characters or more, with its neighbours if need be."}
        )
    secret, as_searched = _Secret(value), _Secret(value, folded)
    with transaction.atomic():
        erased = _versions_to_erase(version, secret)
        _refuse_if_in_use(erased, secret)
        names = [str(each) for each in erased]
        if not confirmed:
            scripts = ", ".join(names) or "no script"
            raise Unconfirmed(f"This erases {scripts}, and masks the secret everywhere. It cannot be undone.")
        if connection.vendor == "sqlite":
            with connection.cursor() as cursor:
                cursor.execute("PRAGMA secure_delete = ON")  # or the file's free pages keep the old text
        for each in erased:
            keys = [key | {"default": ""} if secret.is_in(key["default"]) else key for key in each.keys]
            Version.objects.filter(pk=each.pk).update(source=ERASED_SOURCE, keys=keys)
        copies = _drop_settings(secret) + sum(
            _mask(model, column, as_searched if column == "search_aid" else secret) for model, column in _text_columns()
        )
        for each in erased or [version]:
            what = f"version {each.number}" if erased else f"a var of version {each.number}"
            actor.record("adapter.erased", each.adapter.name, f"{what}; copies masked: {copies}")
    if connection.vendor == "sqlite" and not connection.in_atomic_block:
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return Erasure(names, copies)


def _versions_to_erase(version: Version, secret: _Secret) -> list[Version]:
    stored = Version.objects.select_related("adapter").select_for_update()
    holding = [each for each in stored if secret.is_in_version(each)]
    if any(each.adapter.bundled for each in holding):
        raise Invalid({"secret": "The bundled scripts hold this text too, so it is no secret. Give the whole value."})
    ran_with = Revision.objects.filter(version__adapter=version.adapter_id).values_list("settings", flat=True)
    if version not in holding and not any(map(secret.is_in, ran_with)):
        raise Invalid({"secret": f"Neither {version} nor a var that it ran with holds this. Copy it exactly."})
    return holding


def _refuse_if_in_use(erased: list[Version], secret: _Secret) -> None:
    using = [
        environment.slug + (" (archived)" if environment.archived else "")
        for environment in Environment.objects.select_related("current__version")
        if environment.revision.version in erased or secret.is_in(environment.revision.settings)
    ]
    if using:
        raise Refused(
            f"Nothing was erased, since it is still in use in {', '.join(using)}. First take the secret out "
            "of each one's vars, and move it to a version without the secret."
        )


def _texts_in(source: str) -> str:
    """Return a script's strings, joined, since a generated one writes a long or odd text in pieces."""
    try:
        nodes = list(ast.walk(ast.parse(assembly.for_checking(source))))
    except (SyntaxError, ValueError, RecursionError):
        return ""
    pieces = []
    for node in nodes:
        match node:
            case ast.Constant(value=str(text)):
                pieces.append((node.lineno, node.col_offset, text))
            case ast.Call(func=ast.Name(id="chr"), args=[ast.Constant(value=int(code))]) if 0 <= code < 0x110000:
                pieces.append((node.lineno, node.col_offset, chr(code)))
    return "".join(text for _, _, text in sorted(pieces))


def _drop_settings(secret: _Secret) -> int:
    """A revision can be restored, and masked text is never sent to a target."""
    dropped = 0
    for pk, settings in list(Revision.objects.values_list("pk", "settings")):
        kept = {name: value for name, value in settings.items() if not secret.is_in(value)}
        if kept != settings:
            Revision.objects.filter(pk=pk).update(settings=kept)
            dropped += len(settings) - len(kept)
    return dropped


def _text_columns() -> Iterator[tuple[type[models.Model], str]]:
    for model in apps.get_models():
        for field in model._meta.concrete_fields:
            if isinstance(field, AnyText | AnyJSON) and field.name not in _NAMES:
                yield model, field.name


def _mask(model: type[models.Model], column: str, secret: _Secret) -> int:
    rows = model._base_manager.all()
    likely = rows.filter(**{f"{column}__contains": secret.unescaped_part}).values_list("pk", flat=True)
    count = 0
    for batch in paging.batches(rows, likely):
        for pk, value in list(batch.values_list("pk", column)):
            if (masked := secret.masked(value)) != value:
                count += rows.filter(pk=pk).update(**{column: masked})
    return count
