"""A private CA, and a target behind a certificate that it signed."""

import datetime
import ipaddress
import ssl

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.target import Target

_PEM = serialization.Encoding.PEM
_KEY, _CA_KEY = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())


def _certificate(name, key, days, extension):
    now = datetime.datetime.now(datetime.UTC)
    issuer, subject = (x509.Name.from_rfc4514_string(f"CN={it}") for it in ("Test CA", name))
    valid = now - datetime.timedelta(days=30), now + datetime.timedelta(days=days, hours=1)
    builder = x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number(), *valid)
    return builder.add_extension(extension, True).sign(_CA_KEY, hashes.SHA256()).public_bytes(_PEM)


CA = _certificate("Test CA", _CA_KEY, 365, x509.BasicConstraints(True, None)).decode()


def write_certificate(path, *, days=90, host=None):
    name = x509.DNSName(host) if host else x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
    key = _KEY.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(key + _certificate("target", _KEY, days, x509.SubjectAlternativeName([name])))
    return path


def secure_target(
    folder, *, wants_client_certificate=False, newest=ssl.TLSVersion.TLSv1_2, ciphers=None, **certificate
):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(write_certificate(folder / "server.pem", **certificate))
    if wants_client_certificate:
        context.verify_mode, context.maximum_version = ssl.CERT_REQUIRED, newest
        context.load_verify_locations(cadata=CA)
    if ciphers:
        context.maximum_version = newest
        context.set_ciphers(ciphers)
    target = Target()
    target.server.socket = context.wrap_socket(target.server.socket, server_side=True, do_handshake_on_connect=False)
    target.url = target.url.replace("http:", "https:")
    return target
