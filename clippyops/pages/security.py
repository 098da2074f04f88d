"""What holds for every request and response: a size limit, a strict CSP, and no caching."""

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase

from clippyops.pages import errors
from clippyops.server.logs import View
from probes.scans.checks import service

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; frame-ancestors 'none'"
)
_SCANNER_UPLOADS = ("/scans/checks/", "/api/v1/scan-checks/file")
_CAPTURE_UPLOAD = "/connect/"


def middleware(respond: View) -> View:
    def guard(request: HttpRequest) -> HttpResponseBase:
        length, limit = request.META.get("CONTENT_LENGTH") or "0", settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        if request.path_info == _CAPTURE_UPLOAD:
            limit = settings.FILE_UPLOAD_MAX_MEMORY_SIZE
        if length.isdecimal() and int(length) > limit:
            response: HttpResponseBase = errors.plain(request, 413, _too_large(request, limit))
        else:
            response = respond(request)
        # The sign-in form's single sign-on button is redirected to the provider.
        leaves = request.path.startswith("/accounts/")
        response.setdefault("Content-Security-Policy", _POLICY if leaves else f"{_POLICY}; form-action 'self'")
        response.setdefault("Cache-Control", "no-store")
        return response

    return guard


def _too_large(request: HttpRequest, limit: int) -> str:
    if request.path_info in _SCANNER_UPLOADS:
        return service.TOO_LARGE
    return f"A request may have {limit // 2**20} MB at most."
