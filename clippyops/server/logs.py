"""Logs: one line a record, as JSON or as text, and one record a request."""

import json
import logging
import re
import time
from collections.abc import Callable
from datetime import UTC, datetime

from django.http import HttpRequest, HttpResponseBase

from probes.core.text import visible

View = Callable[[HttpRequest], HttpResponseBase]
_LINK = re.compile(r"(?<=/link/)[\w-]+")
requests = logging.getLogger("clippyops.requests")


class Formatter(logging.Formatter):
    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        message = super().format(record)
        if self._as_json:
            at = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
            entry = {"at": at, "level": record.levelname.lower(), "logger": record.name, "message": message}
            return _LINK.sub("-", json.dumps(entry | getattr(record, "fields", {})))
        return _LINK.sub("-", f"{record.levelname.lower()}: {visible(message)}")


def middleware(respond: View) -> View:
    def log_request(request: HttpRequest) -> HttpResponseBase:
        began = time.monotonic()
        response = respond(request)
        fields = {
            "method": request.method,
            "path": request.path,  # without the query, which can hold a search or an OAuth code
            "status": response.status_code,
            "ms": round((time.monotonic() - began) * 1000, 1),
        }
        requests.info("request", extra={"fields": fields})
        return response

    return log_request
