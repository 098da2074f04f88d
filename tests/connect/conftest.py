import pytest

from tests.support.chat_apps import GraphQL


@pytest.fixture
def app():
    with GraphQL() as started:
        yield started
