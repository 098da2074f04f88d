import pytest

from probes.environments import lookup
from probes.exports.platform import account, pushing
from tests.support.platform import ACCOUNT
from tests.support.runs import validate


@pytest.fixture
def ready(platform, settings, dev, admin):
    for name, url in platform.urls.items():
        setattr(settings, f"PLATFORM_{name}_URL", url)
    account.store(admin, account.Account(*ACCOUNT))
    validate(admin, "dev")


@pytest.fixture
def look(operator):
    return lambda *wish: pushing.dry_run(operator, lookup.environment("dev"), pushing.PushOptions(*wish))


@pytest.fixture
def push(operator, look):
    return lambda *wish: pushing.push(
        operator, lookup.environment("dev"), pushing.PushOptions(*wish), look(*wish).fingerprint
    )
