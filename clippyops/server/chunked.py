"""Requests whose body comes in chunks. Django reads only as much as Content-Length says, which for them is nothing."""

import io
import sys
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.conf import settings


def with_length(application: WSGIApplication) -> WSGIApplication:
    def respond(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        # The second says that the server takes the chunks apart, and ends the input after the last.
        if "chunked" in environ.get("HTTP_TRANSFER_ENCODING", "").lower() and environ.get("wsgi.input_terminated"):
            limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
            try:
                body = environ["wsgi.input"].read(limit + 1)
            except OSError:
                start_response("400 Bad Request", [("Content-Type", "text/plain"), ("Connection", "close")])
                return [b"The request's chunks are malformed, or end too early."]
            environ["wsgi.input"] = io.BytesIO(body)
            environ["CONTENT_LENGTH"] = str(len(body) if len(body) <= limit else sys.maxsize)  # which gets a 413
        return application(environ, start_response)

    return respond
