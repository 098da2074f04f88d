"""Queries whose SQL is built once, for the few that every probe makes.

Django takes several times as long to build a query as the database takes to answer it. Only the SQL is kept here:
each call asks the database, so no answer is ever stale.
"""

import copy
import functools
from collections.abc import Callable, Sequence
from datetime import datetime
from inspect import signature
from typing import Any, Generic, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Expression, Model, QuerySet

M = TypeVar("M", bound=Model)


class _Parameter(Expression):
    """Stands in the SQL's parameters for the argument at this position."""

    def __init__(self, position: int) -> None:
        super().__init__()
        self.position = position

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        return "%s", (self,)


class Select(Generic[M]):
    """Decorates a function that builds a queryset. Calling the result returns the rows.

    The function runs once, with stand-ins for its arguments, so it can only pass them to filters.
    They may be numbers, moments, and text that the database stores as it is.
    """

    def __init__(self, build: Callable[..., QuerySet[M]]) -> None:
        self._build = build

    def __call__(self, *arguments: int | str | datetime) -> list[M]:
        connection = connections[DEFAULT_DB_ALIAS]
        template, sql, parameters = self._compiled
        adapt = connection.ops.adapt_datetimefield_value
        given = [adapt(argument) if isinstance(argument, datetime) else argument for argument in arguments]
        values = [given[value.position] if isinstance(value, _Parameter) else value for value in parameters]
        # Django still runs the query and makes the objects, with a compiler that has its SQL ready.
        compiler, query = copy.copy(template), copy.copy(template.query)
        compiler.connection = connection
        compiler.as_sql = lambda: (sql, values)
        query.get_compiler = lambda using: compiler
        return list(QuerySet(query.model, query))

    @functools.cached_property
    def _compiled(self) -> tuple[Any, str, Sequence[Any]]:
        stand_ins = map(_Parameter, range(len(signature(self._build).parameters)))
        compiler = self._build(*stand_ins).query.get_compiler(DEFAULT_DB_ALIAS)
        return compiler, *compiler.as_sql()


def upsert(row: Model, unique: tuple[str, ...], *, adding: str = "") -> None:
    """Insert `row`, or overwrite the one that has its `unique` fields. The field `adding` is added to instead."""
    connection = connections[DEFAULT_DB_ALIAS]
    sql, fields = _upsert_sql(type(row), unique, adding)
    with connection.cursor() as cursor:
        cursor.execute(sql, [field.get_db_prep_save(getattr(row, field.attname), connection) for field in fields])


@functools.cache
def _upsert_sql(model: Any, unique: tuple[str, ...], adding: str) -> tuple[str, list[Any]]:
    """SQLite and PostgreSQL spell it alike."""
    quote = connections[DEFAULT_DB_ALIAS].ops.quote_name
    table = quote(model._meta.db_table)
    fields = [field for field in model._meta.concrete_fields if field.name in unique or not field.primary_key]
    columns = {field.name: quote(field.column) for field in fields}
    changes = [
        f"{column} = excluded.{column}" + (f" + {table}.{column}" if name == adding else "")
        for name, column in columns.items()
        if name not in unique
    ]
    insert = f"INSERT INTO {table} ({', '.join(columns.values())}) VALUES ({', '.join(['%s'] * len(fields))})"
    return (
        f"{insert} ON CONFLICT ({', '.join(columns[name] for name in unique)}) DO UPDATE SET {', '.join(changes)}",
        fields,
    )
