"""The product's own error pages, and their JSON twins for the API and for `fetch()`."""

import logging
import sys
from http import HTTPStatus

from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin

from clippyops.api import refusals, streams
from clippyops.pages import unsent
from clippyops.pages.parts.frame import page
from probes.core.errors import Unavailable

log = logging.getLogger(__name__)
_TITLES = {
    400: "That cannot be used",
    403: "Not allowed",
    404: "Not found",
    409: "Not now",
    413: "Too large",
    500: "Something broke",
    503: "Unavailable",
}


class RefusalMiddleware(MiddlewareMixin):
    """Answers for a refusal that no form was there to show."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if (refusal := refusals.from_exception(error)) is None:
            return None
        status = refusals.status_of(refusal)
        if _wants_json(request):
            return refusals.as_json(refusal)
        if isinstance(refusal, Unavailable):
            return plain(request, status, str(refusal))
        return page(request, "error", {"title": _TITLES[status], "message": str(refusal)}, status)


def plain(request: HttpRequest, status: int, message: str) -> HttpResponse:
    """An error without the header, so that it needs neither a session nor the database."""
    if _wants_json(request):
        return refusals.error_json(status, HTTPStatus(status).name.lower(), message)
    return HttpResponse(render_to_string("error.html", {"title": _TITLES[status], "message": message}), status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        log.warning("A request named the host %r, which is not CLIPPYOPS_BASE_URL's.", request.META.get("HTTP_HOST"))
        return plain(request, 400, "ClippyOps does not know this host name. Set CLIPPYOPS_BASE_URL to its address.")
    return plain(request, 400, "The request cannot be read, or has too many fields.")


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return plain(request, 403, "You may not do this.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return plain(request, 404, "There is nothing at this address.")


def server_error(request: HttpRequest) -> HttpResponse:
    if refusal := refusals.from_exception(sys.exception()):  # the database failed outside a view
        return plain(request, refusals.status_of(refusal), str(refusal))
    return plain(request, 500, "This is a defect in ClippyOps. The server's log has the details.")


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    if handed_back := unsent.after_csrf_failure(request, reason):
        return handed_back
    advice = "Go back, reload the page and try again. Behind a proxy, check CLIPPYOPS_BASE_URL."
    return plain(request, 403, f"The form has expired, or came from another site. {advice}")


def _wants_json(request: HttpRequest) -> bool:
    return request.path.startswith("/api/") or streams.wants_stream(request)
