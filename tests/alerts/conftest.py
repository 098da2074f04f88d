import pytest

from probes.environments import lookup
from probes.watch.alerts import outbox
from probes.watch.alerts.models import Kind
from tests.support.alerting import MailServer, Webhook


@pytest.fixture
def webhook():
    with Webhook() as started:
        yield started


@pytest.fixture
def mail():
    with MailServer() as started:
        yield started


@pytest.fixture
def store():
    def stored(title, *lines, slug="dev"):
        return outbox.store(lookup.environment(slug), Kind.BROKEN, title, title, lines, "/troubleshooting/")

    return stored
