import pytest

from probes.watch.alerts.models import Alert, Destination
from tests.exports.conftest import look, push, ready  # noqa: F401


@pytest.fixture
def destination(db):
    return Destination.objects.create(name="team", service="JSON", set_by="admin")


@pytest.fixture
def alerts(destination):
    """Run a round's work, and return the text of each alert that it stored."""

    def after(work):
        earlier = list(Alert.objects.values_list("id", flat=True))
        work()
        return ["\n".join([new.title, *new.lines, new.path]) for new in Alert.objects.exclude(pk__in=earlier)]

    return after
