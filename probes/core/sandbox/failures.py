"""Naming what went wrong with a connection, from the exception that it raised."""

import errno
import re
import socket
import ssl
from collections.abc import Iterator
from typing import Any

import httpx

# OpenSSL's verification codes.
_CERTIFICATE = {9: "tls_expired", 10: "tls_expired", 62: "tls_wrong_host", 64: "tls_wrong_host"}
_UNREACHABLE = (errno.ENETUNREACH, errno.EHOSTUNREACH)
_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE", "UNKNOWN_PROTOCOL", "PACKET_LENGTH_TOO_LONG")
_CERTIFICATE_REFUSED = re.compile(
    r"alert (bad certificate|unknown ca|unsupported certificate|certificate (expired|revoked|unknown))"
)
_HANDSHAKE, _CERTIFICATE_REQUEST = 22, 13


class _CertificateAsked(OSError):
    pass


class DestinationRefused(OSError):
    pass


class ResponseTooLarge(httpx.TransportError):
    pass


_PROXY_REFUSALS = ("InvalidProxyStatus", "InvalidProxyMessage")  # of websockets, which is slow to import
_KINDS: tuple[tuple[type[BaseException] | tuple[type[BaseException], ...], str], ...] = (
    (DestinationRefused, "destination_refused"),
    (_CertificateAsked, "tls_client_cert_required"),
    (ResponseTooLarge, "response_too_large"),
    (httpx.ProxyError, "proxy_failed"),
    (socket.gaierror, "dns_failed"),
    ((httpx.TimeoutException, TimeoutError), "timeout"),
    (ConnectionRefusedError, "connection_refused"),
    ((httpx.UnsupportedProtocol, httpx.LocalProtocolError, httpx.InvalidURL, UnicodeError), "bad_request"),
    (httpx.DecodingError, "stream_malformed"),
)


def classify(error: BaseException) -> str:
    chain = list(_chain(error))
    for link in chain:
        if isinstance(link, ssl.SSLCertVerificationError):
            return _CERTIFICATE.get(link.verify_code, "tls_untrusted")
        if isinstance(link, ssl.SSLError) and getattr(link, "reason", "") in _NOT_TLS:
            return "scheme_mismatch"
        if isinstance(link, ssl.SSLError) and "alert certificate required" in str(link):
            return "tls_client_cert_required"
        if isinstance(link, ssl.SSLError) and _CERTIFICATE_REFUSED.search(str(link)):
            return "tls_client_cert_refused"
        if isinstance(link, ssl.SSLError) and (isinstance(error, httpx.ConnectError) or "ALERT" in str(link)):
            return "tls_handshake_failed"
        if type(link).__name__ in _PROXY_REFUSALS or str(link).startswith("Tunnel connection failed"):
            return "proxy_failed"
    for kinds, name in _KINDS:
        if any(isinstance(link, kinds) for link in chain):
            return name
    if isinstance(error, OSError) and (error.errno in _UNREACHABLE or str(error).startswith("Multiple exceptions")):
        return "connection_refused"  # asyncio says the latter when it has tried each address of a name
    reset = any(isinstance(link, ConnectionResetError) for link in chain)
    return "connection_refused" if isinstance(error, httpx.ConnectError) and not reset else "dropped"


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """Stops at the operating system's error: beyond it lies whatever the script was handling."""
    while error is not None:
        yield error
        if isinstance(error, OSError) and not error.__cause__:
            return
        wrapped = error.args[0] if error.args else None
        error = error.__cause__ or (wrapped if isinstance(wrapped, BaseException) else None)


class _Listening(ssl.SSLContext):
    asked = False

    def wrap_socket(self, *arguments: Any, **options: Any) -> ssl.SSLSocket:
        try:
            super().wrap_socket(*arguments, **options).close()
        except OSError:
            if not self.asked:
                raise
        if self.asked:
            raise _CertificateAsked("the server asked for a client certificate")
        raise ssl.SSLError("the server did not ask for a client certificate")


def listening_context() -> ssl.SSLContext:
    """Return a context that finds out whether a server asks for a client certificate, as no alert of TLS 1.2 does.

    It never gets past the handshake. It sends nothing, so it need not verify the server.
    """
    context = _Listening(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE

    def listen(_connection: object, _direction: str, _version: int, content: int, message: int, _data: bytes) -> None:
        context.asked |= (content, message) == (_HANDSHAKE, _CERTIFICATE_REQUEST)

    context._msg_callback = listen  # type: ignore[attr-defined]  # Python has no public way to see the handshake
    return context
