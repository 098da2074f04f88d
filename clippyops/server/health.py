"""`/healthz` and `/readyz`. They answer first, so that a checker needs no sign-in, host name or TLS."""

import logging
import shutil
from pathlib import Path

from django.db import Error, connection
from django.http import HttpRequest, HttpResponseBase, JsonResponse

from clippyops.server.logs import View
from probes.core.errors import Unavailable
from probes.environments import keys
from probes.scans import backlog

log = logging.getLogger(__name__)
_LEAST_FREE_BYTES = 1 << 20


def middleware(respond: View) -> View:
    def answer(request: HttpRequest) -> HttpResponseBase:
        if request.path == "/healthz":
            return JsonResponse({"status": "ok"})
        if request.path == "/readyz":
            problem = _problem()
            return JsonResponse({"status": problem or "ok"}, status=503 if problem else 200)
        return respond(request)

    return answer


def _problem() -> str:
    """Anyone can ask, so the details go to the log."""
    try:
        keys.check()
    except Error as error:
        log.error("The database cannot be used: %s", error)
        connection.close()
        return "database_unavailable"
    except Unavailable as error:
        log.error("%s", error)
        return error.code
    if _is_disk_full() or not backlog.catch_up():
        log.error("The database can be read, but its disk is full or it cannot be written.")
        return "database_unavailable"
    return ""


def _is_disk_full() -> bool:
    file = Path(connection.settings_dict["NAME"])
    return connection.vendor == "sqlite" and file.is_file() and shutil.disk_usage(file).free < _LEAST_FREE_BYTES
