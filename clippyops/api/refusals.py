"""A refusal as HTTP: its status, and the one JSON shape that errors have."""

import logging

from django.core.exceptions import RequestDataTooBig
from django.db import InterfaceError, OperationalError
from django.http import JsonResponse

from probes.core import errors

log = logging.getLogger(__name__)
_STATUSES = (
    (errors.Invalid, 400),
    (errors.Denied, 403),
    (errors.NotFound, 404),
    (errors.Unavailable, 503),
    (errors.Refused, 409),
)


class StorageAway(errors.Unavailable):
    """The database cannot be used, which may soon pass."""


def status_of(refusal: errors.Refused) -> int:
    return next(status for kind, status in _STATUSES if isinstance(refusal, kind))


def unavailable(error: Exception) -> errors.Unavailable:
    log.error("The database cannot be used: %s", error)
    full = "full" in str(error) or "No space left" in str(error)
    cause = "The database's disk is full" if full else "The database cannot be reached or written"
    return StorageAway(f"{cause}, so nothing was changed. The server's log has the details.")


def from_exception(error: BaseException | None) -> errors.Refused | None:
    """Return the refusal that `error` amounts to, or None if it is a defect."""
    if isinstance(error, OperationalError | InterfaceError):
        return unavailable(error)
    if isinstance(error, RequestDataTooBig):
        return errors.Invalid("The request is too large.")
    return error if isinstance(error, errors.Refused) else None


def as_json(refusal: errors.Refused, status: int | None = None) -> JsonResponse:
    fields = refusal.fields if isinstance(refusal, errors.Invalid) else {}
    response = error_json(status or status_of(refusal), refusal.code, str(refusal), fields)
    if isinstance(refusal, errors.Busy):
        response["Retry-After"] = "1"
    elif isinstance(refusal, StorageAway):
        response["Retry-After"] = "5"
    return response


def error_json(status: int, code: str, message: str, fields: dict[str, str] | None = None) -> JsonResponse:
    return JsonResponse({"error": {"code": code, "message": message, "fields": fields or {}}}, status=status)
