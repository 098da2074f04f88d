import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.http import HttpResponse

from clippyops.server import admission
from tests.support.site import wait_for

SCAN = "/api/v1/scanners/chat/completions"


@pytest.fixture
def listener(monkeypatch, settings):
    settings.MAX_PROBES = 5
    with socket.create_server(("127.0.0.1", 0)) as listening:
        monkeypatch.setattr(admission, "listeners", [listening])
        monkeypatch.setattr(admission, "_LONGEST_WAIT_SECONDS", 30)
        yield listening


def burst(admit, listener, request, *, answered_meanwhile):
    """Send eight requests while a connection waits to be accepted, and return their statuses."""
    with socket.create_connection(listener.getsockname()), ThreadPoolExecutor(8) as pool:
        answers = [pool.submit(admit, request) for _ in range(8)]
        wait_for(lambda: sum(answer.done() for answer in answers) == answered_meanwhile)
        listener.accept()[0].close()
    return sorted(answer.result().status_code for answer in answers)


@pytest.mark.parametrize("path", [SCAN, "/api/v1/openai/chat/completions", "/api/v1/environments/dev/probes"])
def test_the_part_of_a_burst_that_is_past_the_cap_is_refused_first(listener, rf, path):
    admit = admission.middleware(lambda request: HttpResponse())
    for _ in range(2):  # an answered request frees its place
        assert burst(admit, listener, rf.post(path), answered_meanwhile=3) == [200] * 5 + [503] * 3


def test_outside_a_burst_the_endpoint_itself_decides(listener, rf):
    reached, finish = threading.Semaphore(0), threading.Event()

    @admission.middleware
    def admit(request):
        reached.release()
        finish.wait(30)
        return HttpResponse()

    with ThreadPoolExecutor(8) as pool:
        answers = []
        for _ in range(8):
            answers.append(pool.submit(admit, rf.post(SCAN)))
            assert reached.acquire(timeout=30)
        finish.set()
    assert [answer.result().status_code for answer in answers] == [200] * 8


@pytest.mark.parametrize(("method", "path"), [("POST", "/api/v1/environments/dev/toggle"), ("GET", SCAN)])
def test_other_requests_are_not_counted(listener, rf, method, path):
    admit = admission.middleware(lambda request: HttpResponse())
    assert burst(admit, listener, rf.generic(method, path), answered_meanwhile=8) == [200] * 8
