"""Make an empty PostgreSQL database what a release would have left: its tables, and the rows of its SQLite file.

python -m tests.released.postgres FILE
"""

import sqlite3
import sys
from contextlib import closing

from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor

from clippyops.server import startup


def copy(source):
    newest = source.execute("SELECT app, max(name) FROM django_migrations GROUP BY app").fetchall()
    MigrationExecutor(connection).migrate(newest)
    with transaction.atomic(), connection.cursor() as cursor:
        for table in set(connection.introspection.table_names()) - {"django_migrations"}:
            rows = source.execute(f"SELECT * FROM {table}")
            columns = ", ".join(connection.ops.quote_name(column[0]) for column in rows.description)
            with cursor.copy(f"COPY {table} ({columns}) FROM STDIN") as copying:
                for row in rows:
                    copying.write_row(row)
        for table, highest in source.execute("SELECT name, seq FROM sqlite_sequence WHERE seq > 0"):
            cursor.execute("SELECT setval(pg_get_serial_sequence(%s, 'id'), %s)", [table, highest])


if __name__ == "__main__":
    startup.load()
    with closing(sqlite3.connect(sys.argv[1])) as database:
        copy(database)
