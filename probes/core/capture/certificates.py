"""A client certificate and a private CA, as the keys of a generated script."""

import re
from dataclasses import dataclass, field

from probes.core.config import values
from probes.core.errors import Invalid

UNTRIED = "A client certificate or a private CA inside a script has not been tried on the platform."
_KEY = re.compile(r"-----BEGIN ((?:[A-Z]+ )?PRIVATE KEY)-----.*?-----END \1-----", re.DOTALL)


@dataclass(frozen=True)
class Certificates:
    """Each is PEM text, or blank."""

    client_cert: str = field(default="", repr=False)
    client_key: str = field(default="", repr=False)
    ca_bundle: str = ""

    def __bool__(self) -> bool:
        return bool(self.client_cert or self.ca_bundle)

    @property
    def vars(self) -> dict[str, str]:
        return {values.CA_BUNDLE: self.ca_bundle} if self.ca_bundle else {}

    @property
    def secrets(self) -> dict[str, str]:
        return {values.CLIENT_CERT: self.client_cert, values.CLIENT_KEY: self.client_key} if self.client_cert else {}


def read_certificates(client_cert: str = "", client_key: str = "", ca_bundle: str = "") -> Certificates:
    """As with curl, the certificate's file may hold the key too."""
    if client_key and not client_cert:
        raise Invalid({"client_cert": "A key needs its certificate."})
    chain = _certificates("client_cert", _KEY.sub("", client_cert)) if client_cert else ""
    key = _key_of(chain, client_key or client_cert) if client_cert else ""
    return Certificates(chain, key, _certificates("ca_bundle", ca_bundle) if ca_bundle else "")


def _certificates(name: str, text: str) -> str:
    try:
        found = values.clean_ca_bundle(text)
    except Invalid as error:
        raise Invalid({name: str(error)}) from None
    if not found:
        raise Invalid({name: "The file holds no certificate."})
    return found


def _key_of(chain: str, text: str) -> str:
    from cryptography import x509
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    if not (block := _KEY.search(text)):
        raise Invalid({"client_key": "Give the certificate's private key, as PEM text."})
    cleaned = values.restore_pem(f"secrets.{values.CLIENT_KEY}", block[0])
    try:
        key = load_pem_private_key(cleaned.encode(), password=None)
    except TypeError:
        raise Invalid({"client_key": "The key has a passphrase. Remove it with openssl pkey -in KEY."}) from None
    except (ValueError, UnsupportedAlgorithm):
        raise Invalid({"client_key": "The private key cannot be read."}) from None
    if key.public_key() != x509.load_pem_x509_certificate(chain.encode()).public_key():
        raise Invalid({"client_key": "This key belongs to another certificate."})
    return cleaned
