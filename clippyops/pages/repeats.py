"""A form that arrives twice, as after a double click, is acted on once, and both arrivals get the same answer.

Django masks the CSRF token afresh for each page, so equal fields mean the same form on the same copy of a page.
"""

import base64
import json
import logging
import time
from datetime import timedelta

from cryptography.fernet import Fernet
from django.conf import settings
from django.db import Error
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.middleware.csrf import CSRF_TOKEN_LENGTH
from django.utils import timezone
from django.utils.crypto import salted_hmac

from clippyops.api import streams
from clippyops.pages.models import Submission
from clippyops.pages.parts import posted
from clippyops.server.logs import View
from probes.db import processes

log = logging.getLogger(__name__)
KEPT_FOR = timedelta(seconds=15)
_LONGEST_REQUEST = timedelta(minutes=15)
_POLL_SECONDS = 0.05
_HANDOVER_SECONDS = 0.5  # between a browser's dropping one request and the arrival of its repeat


def middleware(respond: View) -> View:
    """It stands outside the session and CSRF middleware, because signing in replaces both of their cookies."""

    def answer_once(request: HttpRequest) -> HttpResponseBase:
        if not _is_form_from_page(request):
            return respond(request)
        arrival = _Arrival(request)
        try:
            earlier = arrival.claim_or_wait()
        except Error:  # the view says what is wrong with the database, and keeps what was typed
            return respond(request)
        if earlier:
            return arrival.reopen(earlier) or respond(request)
        request.META[streams.STILL_WANTED] = arrival.is_awaited
        response = respond(request)
        try:
            arrival.keep(response)
        except Error as error:
            log.error("The answer to a form could not be kept for a double click: %s", error)
        return response

    return answer_once


def _is_form_from_page(request: HttpRequest) -> bool:
    """A program sends a bearer token, or the CSRF cookie's own shorter value. A page guards its streams itself."""
    if request.method != "POST" or request.path.startswith("/api/") or streams.wants_stream(request):
        return False
    token = request.POST.get(posted.CSRF_FIELD, "")
    return len(token) == CSRF_TOKEN_LENGTH and bool(request.COOKIES.get(settings.CSRF_COOKIE_NAME))


def _keyed(purpose: str, text: str) -> bytes:
    return salted_hmac(f"clippyops.repeats.{purpose}", text, algorithm="sha256").digest()


class _Arrival:
    def __init__(self, request: HttpRequest) -> None:
        sent = f"{request.get_full_path()} {request.POST[posted.CSRF_FIELD]} {posted.as_text(request)}"
        names = (settings.CSRF_COOKIE_NAME, settings.SESSION_COOKIE_NAME)
        self._cookies = {name: request.COOKIES.get(name, "") for name in names}
        self._browser = _keyed("browser", self._cookies[settings.CSRF_COOKIE_NAME]).hex()
        self._digest = _keyed("digest", sent).hex()
        self._row = Submission.objects.filter(digest=self._digest)
        # The key is stored nowhere, so only a repeat of the request can open an answer that shows a token or a link.
        self._cipher = Fernet(base64.urlsafe_b64encode(_keyed("answer", sent)))

    def claim_or_wait(self) -> str | None:
        """Return the encrypted answer to an earlier arrival, or None if this is the one to act on."""
        Submission.objects.filter(expires_at__lt=timezone.now()).delete()
        # After off and on, the next off is meant.
        Submission.objects.filter(browser=self._browser).exclude(digest=self._digest).update(final=False)
        self._row.filter(final=False).exclude(answer="").delete()
        while True:
            now = timezone.now()
            claim = {"browser": self._browser, "process": processes.this(), "expires_at": now + _LONGEST_REQUEST}
            row, claimed = Submission.objects.get_or_create(digest=self._digest, defaults=claim)
            if claimed:
                return None
            if row.answer:
                return row.answer
            if row.expires_at < now or processes.is_gone(row.process):
                self._row.filter(expires_at=row.expires_at).delete()
            elif not row.awaited:
                self._row.update(awaited=True)
            time.sleep(_POLL_SECONDS)

    def is_awaited(self) -> bool:
        time.sleep(_HANDOVER_SECONDS)
        return self._row.filter(awaited=True).exists()

    def keep(self, response: HttpResponseBase) -> None:
        """A download leaves its page open, so asking for it again is meant. So is trying again after a refusal."""
        if not isinstance(response, HttpResponse) or "Content-Disposition" in response:
            self._row.delete()
            return
        set_now = {name: cookie.value for name, cookie in response.cookies.items()}
        answer = {
            "status": response.status_code,
            "headers": dict(response.headers),
            "cookies": [cookie.OutputString() for cookie in response.cookies.values()],
            "body": base64.b64encode(response.content).decode(),
            "owner": {name: [value, set_now.get(name, value)] for name, value in self._cookies.items()},
        }
        self._row.update(
            answer=self._cipher.encrypt(json.dumps(answer).encode()).decode(),
            final=response.status_code < 400,
            expires_at=timezone.now() + KEPT_FOR,
        )

    def reopen(self, encrypted: str) -> HttpResponse | None:
        """Only for the browser that it was made for, which may or may not have taken its cookies already."""
        answer = json.loads(self._cipher.decrypt(encrypted))
        if any(value not in answer["owner"][name] for name, value in self._cookies.items()):
            return None
        parts = {"content": base64.b64decode(answer["body"]), "status": answer["status"], "headers": answer["headers"]}
        location = answer["headers"].get("Location")
        response = HttpResponseRedirect(location, **parts) if location else HttpResponse(**parts)
        for cookie in answer["cookies"]:
            response.cookies.load(cookie)
        return response
