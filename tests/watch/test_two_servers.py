from contextlib import ExitStack, closing

import psycopg

from probes.watch.alerts.models import UsedKey
from tests.support.alerting import Webhook
from tests.support.site import Site, wait_for


def test_two_servers_check_and_alert_once_through_a_kill(tmp_path, postgres, target):
    with ExitStack() as stack:
        webhook = stack.enter_context(Webhook())
        first = stack.enter_context(closing(Site(tmp_path, postgres.url)))
        second = stack.enter_context(closing(Site(tmp_path, postgres="")))
        second.env, second.log = first.env, tmp_path / "second.log"
        first.run("alert", "add", "team", "-", stdin=webhook.url)
        database = stack.enter_context(psycopg.connect(first.env["DATABASE_URL"], autocommit=True))

        def one(query):
            return database.execute(query).fetchone()[0]

        first.serve()
        second.serve()
        admin = first.admin()
        admin.configure("dev", target.settings | {"secrets.client_secret": "not the right secret"})
        # With this table locked, the second failure is stored and its alert cannot be.
        with psycopg.connect(first.env["DATABASE_URL"]) as blocker:
            blocker.execute(f"LOCK TABLE {UsedKey._meta.db_table} IN EXCLUSIVE MODE")
            first.run("env", "watch", "dev", "--every", "60")
            wait_for(lambda: one("SELECT state FROM watch_schedule") == "confirming")
            # On a slow machine the second try has begun by itself, and holds the row until the lock goes.
            database.execute("UPDATE watch_schedule SET due_at = now() WHERE process = ''")
            wait_for(lambda: one("SELECT count(*) FROM pg_locks WHERE NOT granted AND locktype = 'relation'"))
            for site in (first, second):
                site.process.kill()
                site.process.wait(30)
        assert one("SELECT state FROM watch_schedule") == "confirming"

        first.serve()
        second.serve()
        wait_for(lambda: webhook.received)
        assert one("SELECT count(*) FROM runs_validation") == 2
        assert one("SELECT recent FROM watch_schedule") == "ff"
        assert len(webhook.received) == 1
        assert "dev is broken" in webhook.received[0]["title"]
