from types import SimpleNamespace

import pytest
from django.http import HttpResponse

from clippyops import admission

SCAN = "/api/v1/scanners/chat/completions"


@pytest.fixture
def send(rf, settings, monkeypatch):
    """Send requests `gap` seconds apart, each while all the earlier ones are unanswered. Return their statuses."""
    settings.MAX_PROBES = 5
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(admission, "time", clock)
    monkeypatch.setattr(admission._Arrivals, "wait_for_burst_to_end", lambda self: None)
    unsent, statuses = [], []

    @admission.middleware
    def respond(request):
        send_the_rest()
        return HttpResponse()

    def send_the_rest():
        while unsent:
            request, gap = unsent.pop()
            clock.now += gap
            statuses.append(respond(request).status_code)

    def send(count, gap, method="POST", path=SCAN):
        statuses.clear()
        unsent.extend((rf.generic(method, path), gap) for _ in range(count))
        send_the_rest()
        return sorted(statuses)

    return send


@pytest.mark.parametrize("path", [SCAN, "/api/v1/openai/chat/completions", "/api/v1/environments/dev/probes"])
def test_the_part_of_a_burst_that_is_past_the_cap_is_refused(send, path):
    assert send(8, gap=0.001, path=path) == [200] * 5 + [503] * 3


def test_an_answered_request_frees_its_place(send):
    send(8, gap=0.001)
    assert send(5, gap=0.001) == [200] * 5


def test_outside_a_burst_the_endpoint_itself_decides(send):
    assert send(8, gap=0.05) == [200] * 8


@pytest.mark.parametrize(("method", "path"), [("POST", "/api/v1/environments/dev/toggle"), ("GET", SCAN)])
def test_other_requests_are_not_counted(send, method, path):
    assert send(8, gap=0.001, method=method, path=path) == [200] * 8
