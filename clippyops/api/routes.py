"""The API as a whole: its routes, its one shape of error, and its documentation."""

import functools
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import URLPattern, path
from django.views.decorators.http import require_safe
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError

from clippyops.api import (
    alerts,
    captures,
    drills,
    environments,
    probes,
    readiness,
    refusals,
    rehearsals,
    scan_checks,
    scanners,
    scans,
    schemas,
    watch,
)
from clippyops.api.auth import BY_ENVIRONMENT, Bearer
from probes.core.errors import Invalid

api = NinjaAPI(title="ClippyOps", version="1", urls_namespace="api", auth=Bearer(), docs_url=None, openapi_url=None)
for router in (
    environments.router,
    captures.router,
    drills.router,
    probes.router,
    readiness.router,
    watch.router,
    scanners.router,
    scan_checks.router,
    scans.router,
    rehearsals.router,
    alerts.router,
):
    api.add_router("", router)


@api.exception_handler(ValidationError)
def invalid(request: HttpRequest, error: ValidationError) -> HttpResponse:
    """Only the place and the reason: the input itself may be a secret."""
    places = [
        ([str(part) for part in problem["loc"] if part not in ("body", "query", "path")], problem["msg"])
        for problem in error.errors
    ]
    return refusals.as_json(Invalid({".".join(place) or "body": message for place, message in places}))


@api.exception_handler(HttpError)
def unusable(request: HttpRequest, error: HttpError) -> HttpResponse:
    if error.status_code == 401:
        return _unauthorized()
    return refusals.as_json(Invalid("The request's body is not valid JSON."), error.status_code)


@functools.cache
def schema() -> dict[str, Any]:
    document: dict[str, Any] = dict(api.get_openapi_schema(path_prefix="/api/v1/"))
    error = schemas.Error.model_json_schema(ref_template="#/components/schemas/{model}")
    document["components"]["schemas"] |= error.pop("$defs") | {"Error": error}
    refusal = {
        "description": "A refusal",
        "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}},
    }
    for operations in document["paths"].values():
        for operation in operations.values():
            operation["responses"]["default"] = refusal
    return document


@login_not_required
@require_safe
def openapi(request: HttpRequest) -> HttpResponse:
    return JsonResponse(schema()) if request.user.is_authenticated or BY_ENVIRONMENT(request) else _unauthorized()


def _unauthorized() -> HttpResponse:
    message = "Send a valid API token as Authorization: Bearer. This one is missing, expired or revoked."
    response = refusals.error_json(401, "unauthorized", message)
    response["WWW-Authenticate"] = "Bearer"
    return response


def _for_tokens(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Each operation checks its own token, so the sign-in middleware is to let it through."""

    @login_not_required
    @functools.wraps(view)
    def serve(request: HttpRequest, **arguments: Any) -> HttpResponse:
        if (response := view(request, **arguments)).status_code != HTTPStatus.METHOD_NOT_ALLOWED:
            return response
        refusal = refusals.error_json(405, "method_not_allowed", f"Use {response['Allow']} here.")
        refusal["Allow"] = response["Allow"]
        return refusal

    return serve


app_name = "api"
_operations = [pattern for pattern in api.urls[0] if isinstance(pattern, URLPattern) and pattern.name != "api-root"]
urlpatterns = [path(str(pattern.pattern), _for_tokens(pattern.callback), name=pattern.name) for pattern in _operations]
urlpatterns.append(path("openapi.json", openapi, name="openapi"))
