"""The process that `sender` starts: one order in, one answer out. It has no Django, no keys and no database."""

import contextlib
import http.client
import json
import logging
import os
import re
import smtplib
import socket
import ssl
import sys
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import urlsplit

import apprise
import requests.adapters
from apprise.plugins import url_to_dict

from probes.core.errors import Invalid
from probes.core.sandbox import addresses, confinement
from probes.watch.alerts.message import Message, body, harmless


def main() -> None:
    confinement.die_with_parent()
    order = json.load(sys.stdin)
    roots = [os.environ[name] for name in ("SSL_CERT_FILE", "SSL_CERT_DIR") if name in os.environ]
    confinement.confine([*confinement.readable_paths(), *filter(os.path.exists, roots)])
    with contextlib.redirect_stdout(sys.stderr):
        answer = _carry_out(order)
    print(json.dumps(answer), flush=True)
    os._exit(0)  # some services leave threads behind


def _carry_out(order: dict[str, Any]) -> dict[str, object]:
    connections = Connections(order["allowlist"])
    connections.install()
    try:
        service = load(order["url"])
    except Invalid as refusal:
        return {"failure": str(refusal)}
    if order["message"]:
        connections.open()
        try:
            arrived = notify(service, Message(**order["message"]))
        except Exception as error:
            return {"failure": connections.failure(error), "is_unknown": connections.may_have_arrived(error)}
        if not arrived:
            return {"failure": connections.failure(), "is_unknown": connections.may_have_arrived()}
    return {"service": str(service.service_name)}


# Which of Apprise's services and options may be used, and handing a message to one.

# By the name of Apprise's module. They use this machine's desktop, devices, log or key files.
_LOCAL_SERVICES = {"blink1", "dbus", "glib", "gnome", "macosx", "rsyslog", "syslog", "vapid", "windows"}
_FILE_OPTIONS = ("template", "keyfile", "subfile", "attach", "pgp", "pgpkey", "pgppub", "pgpprv", "wkd")
# Apprise waits 4 s for each. An answer that came after that would have its alert sent again and again.
_CONNECT_SECONDS, _READ_SECONDS = 10, 25
# Apprise gives Teams 1,000 characters, though it sends more, and that would often cut off the fix.
_BODY_LENGTHS = {"NotifyWorkflows": 4000}
_IMPLICIT_TLS_PORT = 465  # Apprise would wait there for a greeting in plain text
# Addresses that would take our JSON and show nothing, or refuse it.
_NO_PLAIN_WEBHOOKS = {
    r"https://[^/]*\b(webhook|outlook)\.office\.com/": (
        "This is an Office 365 connector, which Apprise does not send to. In Teams, make a Workflows webhook."
    ),
    r"https://hooks\.slack\.com/": (
        "This Slack address is not whole. Copy it again: it ends in /services/ and three parts."
    ),
}


def load(url: str) -> Any:
    """Return Apprise's object for `url`. A refusal never repeats the URL."""
    scheme = url.partition("://")[0].lower()
    parts = _parts_of(url) or (_plain_webhook(url) if scheme in ("http", "https") else None)
    if not parts:
        raise Invalid(_why_unknown(scheme))
    if _module_of(parts["schema"]) == "email" and parts.get("port") == _IMPLICIT_TLS_PORT:
        parts.setdefault("secure_mode", "ssl")
    if _module_of(parts["schema"]) in _LOCAL_SERVICES:
        raise Invalid("This service uses the server's own desktop, devices, log or files, so it is refused.")
    options = parts.get("qsd") or {}
    for option in _FILE_OPTIONS:
        if option in options:
            raise Invalid(f"The option {option}= can read or fetch a file, so it is refused. Take it out.")
    parts = {"cto": _CONNECT_SECONDS, "rto": _READ_SECONDS} | parts
    # Without the masks, messages would have the reader's program fetch Apprise's icons from the internet.
    asset = apprise.AppriseAsset(
        app_id="ClippyOps", app_desc="ClippyOps", app_url="", image_url_mask="", image_url_logo=""
    )
    if service := apprise.Apprise.instantiate(parts, asset=asset):
        return service
    raise Invalid("Apprise cannot use this URL: a part is missing or wrong, or its service needs another package.")


def notify(service: Any, message: Message) -> bool:
    """The service is called directly, since `Apprise.notify` has retries of its own and may excuse a failure."""
    markup = service.resolve_format()
    text = body(message, markup.value, _BODY_LENGTHS.get(type(service).__name__, service.body_maxlen))
    title = harmless(message.title)
    return bool(service.notify(body=text, title=title, notify_type=message.tone, body_format=markup))


def _parts_of(url: str) -> dict[str, Any] | None:
    try:
        return url_to_dict(url) or None  # type: ignore[no-untyped-call]
    except Exception:
        return None


def _plain_webhook(url: str) -> dict[str, Any] | None:
    """An address of no known service gets JSON. Its path and query are its own, so Apprise does not read them."""
    for pattern, problem in _NO_PLAIN_WEBHOOKS.items():
        if re.match(pattern, url, re.IGNORECASE):
            raise Invalid(problem)
    try:
        address = urlsplit(url)
    except ValueError:
        return None
    parts = _parts_of(f"{address.scheme.replace('http', 'json')}://{address.netloc}/")
    return parts and parts | {"fullpath": address._replace(scheme="", netloc="", fragment="").geturl()}


def _module_of(scheme: str) -> str:
    return str(apprise.plugins.N_MGR[scheme].__module__).split(".")[2]


def _why_unknown(scheme: str) -> str:
    if scheme in ("http", "https"):
        return "This address has no valid host and port."
    if scheme in ("smtp", "smtps"):
        return "For mail, write mailtos://USER:PASSWORD@HOST:PORT?from=ADDRESS&to=ADDRESS, or mailto:// without TLS."
    if scheme in apprise.plugins.N_MGR:
        return f"Apprise cannot read this {scheme}:// URL: a part is missing or wrong."
    return "Apprise knows no service of that name. Its URLs start with https://, mailtos://, slack:// and the like."


# Holding every connection to the address policy, and telling why a send failed.

_CONNECTING = ("socket.connect", "socket.sendto", "socket.sendmsg")
_STARTING_A_PROGRAM = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn")
_DROP_THE_MESSAGE = (301, 302, 303)  # they are followed with a GET, whose 200 would pass for a delivery
_ERRORS: tuple[tuple[type[BaseException], str], ...] = (
    (socket.gaierror, "Its host name was not found."),
    (ConnectionRefusedError, "The connection was refused."),
    (ssl.SSLCertVerificationError, "Its certificate is not trusted. SSL_CERT_FILE can name your own authority's."),
    (ssl.SSLError, "TLS failed. Check that this port speaks it."),
    (requests.ConnectTimeout, "No connection was made in time."),
    (TimeoutError, "It did not answer in time."),
    (smtplib.SMTPAuthenticationError, "The mail server refused the user name or password."),
    (smtplib.SMTPRecipientsRefused, "The mail server refused the recipient."),
    (smtplib.SMTPSenderRefused, "The mail server refused the sender."),
    (smtplib.SMTPNotSupportedError, "The mail server does not offer the TLS or the sign-in that the URL asks for."),
    (smtplib.SMTPServerDisconnected, "The mail server closed the connection."),
    (ConnectionError, "The connection was closed before an answer."),
)
_NOTHING_SENT = (socket.gaierror, ConnectionRefusedError, ssl.SSLCertVerificationError, requests.ConnectTimeout)
_NO_ANSWER = (
    TimeoutError,
    ConnectionError,
    smtplib.SMTPServerDisconnected,
    requests.exceptions.ChunkedEncodingError,
    http.client.HTTPException,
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

    def may_have_arrived(self, raised: BaseException | None = None) -> bool:
        errors = list(_with_causes(raised or self._error))
        if self._refusal or any(isinstance(error, _NOTHING_SENT) for error in errors):
            return False
        return any(isinstance(error, _NO_ANSWER) for error in errors)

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
