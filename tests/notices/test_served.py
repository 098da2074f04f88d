"""A server finds an expiry and a failing scan by itself, and a real webhook gets them."""

from tests.support.alerting import Webhook
from tests.support.site import wait_for

_PREPARE = """
from datetime import date
from probes.audit.actors import SYSTEM
from probes.environments import changes, lookup
from probes.environments.plans import Change
from probes.scans import ledger
from probes.scans.endpoint import relay
from probes.watch.alerts.models import Destination

dev = lookup.environment("dev")
changes.save(SYSTEM, dev, 1, Change({{"secrets.client_secret": "a-value-to-keep"}}))
changes.note_expiry(SYSTEM, dev, "client_secret", date(2020, 1, 31))
for _ in range(5):
    ledger.note_unsent(relay.scan_for(SYSTEM, dev, "<!channel>"), [("user", "hello")], "scope_missing")
destination = Destination(name="team", service="JSON", set_by="admin")
destination.seal({url!r})
destination.save()
"""


def test_a_server_sends_what_its_rounds_find(site):
    site.run("env", "list")
    with Webhook() as webhook:
        site.python(_PREPARE.format(url=webhook.url))
        site.serve()
        wait_for(lambda: len(webhook.received) >= 2, 90)
    scan, expiry = sorted(webhook.received, key=lambda alert: alert["title"])
    assert "scope_missing" in scan["message"]
    assert "<!channel>" not in scan["message"]
    assert "expired on 2020-01-31" in expiry["title"]
