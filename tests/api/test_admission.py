import pytest
from django.http import HttpResponse

from clippyops import admission

SCAN = "/api/v1/scanners/chat/completions"


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("POST", SCAN, 503),
        ("POST", "/api/v1/openai/chat/completions", 503),
        ("POST", "/api/v1/environments/dev/probes", 503),
        ("POST", "/api/v1/environments/dev/toggle", 200),
        ("GET", "/api/v1/environments/dev/probes", 200),
    ],
)
def test_past_the_cap_only_requests_for_a_probe_are_refused(rf, settings, method, path, status):
    settings.MAX_PROBES = 1
    first, meanwhile = rf.post(SCAN), []

    @admission.middleware
    def respond(request):
        if request is first:
            meanwhile.append(respond(rf.generic(method, path)))
        return HttpResponse()

    respond(first)
    assert meanwhile[0].status_code == status
    assert ("Retry-After" in meanwhile[0]) == (status == 503)
    assert respond(rf.post(SCAN)).status_code == 200
