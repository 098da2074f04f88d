import threading

import pytest
from django.test import override_settings

from probes.environments import lookup
from probes.exports.platform import account, client, pushes
from probes.exports.platform.plan import PushOptions
from probes.scans.rehearsals.service import for_export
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
    return lambda *wish: pushes.dry_run(
        operator, lookup.environment("dev"), PushOptions(*wish), measured=for_export(lookup.environment("dev"))
    )


@pytest.fixture
def push(operator, look):
    return lambda *wish: pushes.push(
        operator,
        lookup.environment("dev"),
        PushOptions(*wish),
        look(*wish).fingerprint,
        measured=for_export(lookup.environment("dev")),
    )


@pytest.fixture
def time_out(monkeypatch):
    """Have one save take effect and get no answer. Only that one has a short time limit, so no other can miss it."""

    def arrange(surprises, method, saving):
        taken, given_up = threading.Event(), threading.Event()
        save = getattr(client.Platform, saving)

        def unanswered(usual):
            answer = usual()
            taken.set()
            given_up.wait(30)
            return answer

        def save_impatiently(platform, known_uuid, body, **options):
            if taken.is_set() or method != ("PUT" if known_uuid else "POST"):
                return save(platform, known_uuid, body, **options)
            with override_settings(PLATFORM_SECONDS=0.3), pytest.raises(client.PlatformError, match="in time") as late:
                save(platform, known_uuid, body, **options)
            assert taken.wait(30)
            given_up.set()
            raise late.value

        surprises[method] = [unanswered]
        monkeypatch.setattr(client.Platform, saving, save_impatiently)

    return arrange
