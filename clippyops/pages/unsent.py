"""A form that outlived its sign-in is handed back, encrypted, in a page that can send it again."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.middleware import csrf
from django.utils.deprecation import MiddlewareMixin
from django.views.decorators.http import require_safe

from clippyops.api import streams
from clippyops.pages.parts import posted
from clippyops.pages.parts.frame import page
from probes.core.errors import Unavailable
from probes.environments import vault

_FIELD = "unsent_form"
# Django gives these reasons only after it has accepted the Origin header.
_STALE_TOKEN = (csrf.REASON_NO_CSRF_COOKIE, "CSRF token from POST incorrect.")


class UnsentFormMiddleware(MiddlewareMixin):
    """It stands after the CSRF check, and before the redirect to the sign-in page."""

    def process_view(
        self, request: HttpRequest, view: Callable[..., object], *arguments: object
    ) -> HttpResponse | None:
        if not _is_form_behind_sign_in(request):
            return None
        if not request.user.is_authenticated:
            return _hand_back(request)
        if sealed := request.POST.get(_FIELD):
            try:
                posted.put_back(request, vault.unseal(sealed, _binding(request)))
            except Unavailable:
                message = "The kept form is damaged, or its encryption key is gone. Fill it in again."
                return page(request, "error", {"title": "That cannot be used", "message": message}, 400)
        return None


def after_csrf_failure(request: HttpRequest, reason: str) -> HttpResponse | None:
    """Signing in again replaces the token of every open page. Another site's form is never offered for sending."""
    return _hand_back(request) if reason in _STALE_TOKEN and _is_form_behind_sign_in(request) else None


@require_safe
def csrf_token(request: HttpRequest) -> HttpResponse:
    """For a page that was opened before the latest sign-in."""
    return JsonResponse({"token": csrf.get_token(request)})


def _is_form_behind_sign_in(request: HttpRequest) -> bool:
    """Browsers name the origin of every form. A program that names none is redirected or refused."""
    if request.method != "POST" or "Origin" not in request.headers or streams.wants_stream(request):
        return False
    view = request.resolver_match and request.resolver_match.func
    return getattr(view, "login_required", True) and not getattr(view, "csrf_exempt", False)


def _hand_back(request: HttpRequest) -> HttpResponse:
    sealed = request.POST.get(_FIELD) or vault.seal(posted.as_text(request), _binding(request))
    return page(request, "unsent", {"field": _FIELD, "sealed": sealed}, 403)


def _binding(request: HttpRequest) -> str:
    return f"unsent form for {request.get_full_path()}"
