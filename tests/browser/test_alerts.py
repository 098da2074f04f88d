import pytest
from playwright.sync_api import expect

from tests.support.alerting import Webhook
from tests.support.browser import open_as_admin
from tests.support.reviewing import review
from tests.support.site import wait_for

pytestmark = pytest.mark.any_database
STORE = """
from probes.environments import lookup
from probes.environments.models import Application, Environment
from probes.watch.alerts import outbox
Environment.objects.filter(slug="prod").update(application=Application.objects.create(name="Sales bot"))
lines = ["Cause: `client_secret_wrong`.", "What changed: " + "a-long-unbroken-word-" * 12]
outbox.store(lookup.environment("dev"), "broken", "1", "dev is broken", lines, "/troubleshooting/")
outbox.store(lookup.environment("dev"), "mended", "2", "dev works again", ["It was broken for 4 minutes."], "/")
"""


def test_a_destination_is_added_fails_and_is_tried_again(page, site):
    open_as_admin(page, site.serve())
    with Webhook() as webhook:
        page.goto(f"{site.url}/alerts/")
        page.get_by_label("Name").fill("team-chat")
        page.get_by_label("URL").fill(webhook.url)
        page.get_by_role("button", name="Add", exact=True).click()
        page.get_by_role("button", name="Send a test").click()
        expect(page.get_by_text("team-chat accepted the test.")).to_be_visible(timeout=30_000)

        webhook.status = 503
        site.python(STORE)
        wait_for(lambda: page.reload() and page.get_by_text("2 alerts are waiting.").count())
        assert review(page, site, ["/alerts/destinations/1/", "/alerts/"], "alerts") == []

        webhook.status = 200
        page.get_by_role("button", name="Try again now").click()
        wait_for(lambda: len(webhook.received) == 3)
        assert webhook.titles[1:] == ["dev is broken", "dev works again"]
