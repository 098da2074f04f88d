"""Inside the process that sends: holding every connection to the address policy, and telling why a send failed."""

import logging
import smtplib
import socket
import ssl
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import requests.adapters

from probes.core.sandbox import addresses

_CONNECTING = ("socket.connect", "socket.sendto", "socket.sendmsg")
_STARTING_A_PROGRAM = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn")
_DROP_THE_MESSAGE = (301, 302, 303)  # they are followed with a GET, whose 200 would pass for a delivery
_ERRORS: tuple[tuple[type[BaseException], str], ...] = (
    (socket.gaierror, "Its host name was not found."),
    (ConnectionRefusedError, "The connection was refused."),
    (ssl.SSLCertVerificationError, "Its certificate is not trusted. SSL_CERT_FILE can name your own authority's."),
    (ssl.SSLError, "TLS failed. Check that this port speaks it."),
    (requests.ConnectTimeout, "No connection was made in time."),
    (TimeoutError, "It did not answer in time. The message may have arrived."),
    (smtplib.SMTPAuthenticationError, "The mail server refused the user name or password."),
    (smtplib.SMTPRecipientsRefused, "The mail server refused the recipient."),
    (smtplib.SMTPSenderRefused, "The mail server refused the sender."),
    (smtplib.SMTPNotSupportedError, "The mail server does not offer the TLS or the sign-in that the URL asks for."),
    (smtplib.SMTPServerDisconnected, "The mail server closed the connection."),
    (ConnectionError, "The connection was closed before an answer."),
)


class Connections(logging.Handler):
    """Apprise tells only that a send failed. But it logs while it handles the error, which a handler can then see."""

    def __init__(self, allowlist: Sequence[str]) -> None:
        super().__init__()
        self._allowlist = allowlist
        self._is_open = False
        self._refusal = ""
        self._status = 0
        self._error: BaseException | None = None

    def install(self) -> None:
        send = requests.adapters.HTTPAdapter.send

        def watched(adapter: Any, request: Any, *arguments: Any, **options: Any) -> requests.Response:
            response = send(adapter, request, *arguments, **options)
            self._status, self._refusal = response.status_code, ""
            if self._status in _DROP_THE_MESSAGE and request.method != "GET":
                raise requests.TooManyRedirects
            return response

        requests.adapters.HTTPAdapter.send = watched  # type: ignore[method-assign,assignment]
        logger = logging.getLogger("apprise")
        logger.addHandler(self)
        logger.setLevel(logging.DEBUG)  # a mail server's refusal is logged at no higher level
        sys.addaudithook(self._audit)

    def open(self) -> None:
        """Allow connections from here on."""
        self._is_open, self._refusal, self._error = True, "", None

    def emit(self, record: logging.LogRecord) -> None:
        self._error = sys.exception() or self._error

    def failure(self, raised: BaseException | None = None) -> str:
        if self._refusal:
            return f"The address is not allowed: {self._refusal}."
        errors = list(_with_causes(raised or self._error))
        for kind, text in _ERRORS:
            if any(isinstance(error, kind) for error in errors):
                return text
        for error in errors:
            if isinstance(error, smtplib.SMTPResponseException):
                return f"The mail server answered with the code {error.smtp_code}."
        if self._status in _DROP_THE_MESSAGE:
            return f"It answered with a redirect (status {self._status}) that drops the message. Use the final address."
        if self._status:
            return f"It did not accept the message, and answered with status {self._status}."
        if errors:
            return f"It could not be reached ({type(errors[-1]).__name__})."
        return "Apprise sent nothing. Check that the URL names a recipient."

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _STARTING_A_PROGRAM:
            raise PermissionError("an alert starts no program")
        if event in _CONNECTING and arguments[1] is not None and (reason := self._why_not(*arguments)):
            self._refusal = reason
            raise PermissionError(reason)

    def _why_not(self, connection: socket.socket, address: Any) -> str:
        """Judge the address itself. A name is refused: looked up again here, it could give another answer."""
        if not self._is_open:
            return "nothing is connected to while a URL is read"
        if connection.family in (socket.AF_INET, socket.AF_INET6):
            try:
                return addresses.refusal(address[0], self._allowlist)
            except ValueError:
                pass
        return "alerts connect to IP addresses only"


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__context__
