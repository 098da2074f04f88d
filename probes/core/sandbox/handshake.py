"""Finding out whether a server asks for a client certificate. Under TLS 1.2 its alert does not say so."""

import ssl
from typing import Any

from probes.core.sandbox.failures import CertificateAsked

_HANDSHAKE, _CERTIFICATE_REQUEST = 22, 13


class _Listening(ssl.SSLContext):
    asked = False

    def wrap_socket(self, *arguments: Any, **options: Any) -> ssl.SSLSocket:
        try:
            super().wrap_socket(*arguments, **options).close()
        except OSError:
            if not self.asked:
                raise
        if self.asked:
            raise CertificateAsked("the server asked for a client certificate")
        raise ssl.SSLError("the server did not ask for a client certificate")


def listening_context() -> ssl.SSLContext:
    """Return a context that never gets past the handshake. It sends nothing, so it need not verify the server."""
    context = _Listening(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE

    def listen(_connection: object, _direction: str, _version: int, content: int, message: int, _data: bytes) -> None:
        context.asked |= (content, message) == (_HANDSHAKE, _CERTIFICATE_REQUEST)

    context._msg_callback = listen  # type: ignore[attr-defined]  # Python has no public way to see the handshake
    return context
