"""Encryption at rest: AES-256-GCM, written as `v1.<key id>.<Base64 of nonce and ciphertext>`."""

import base64
import fcntl
import functools
import hashlib
import hmac
import os
import secrets
import tempfile
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from django.conf import settings

from probes.core.errors import Unavailable

PREFIX_LENGTH = len("v1.01234567.")
_NONCE = 12


class KeyMissing(Unavailable):
    code = "key_missing"

    def __init__(self, prefix: str) -> None:
        super().__init__(
            f"Stored secrets are encrypted with the key {_id_in(prefix)}, which is not in {location()}. "
            "Put that key back; nothing has been changed."
        )


class Damaged(Unavailable):
    pass


def keys() -> list[str]:
    """Return the keys, the one that encrypts first. The file is looked at each time: a rotation may add one."""
    if settings.ENCRYPTION_KEYS:
        return list(settings.ENCRYPTION_KEYS)
    try:
        file = os.stat(settings.ENCRYPTION_KEYS_FILE)
        return _text_of(settings.ENCRYPTION_KEYS_FILE, file.st_ino, file.st_size, file.st_ctime_ns).split()
    except FileNotFoundError:
        return []


@functools.lru_cache(1)
def _text_of(path: Path, *edition: int) -> str:
    return Path(path).read_text(encoding="utf-8-sig").replace(",", " ")


def prefixes() -> list[str]:
    """Return how a ciphertext of each key begins."""
    return [_cipher(key)[0] for key in keys()]


def ids() -> list[str]:
    return [_id_in(prefix) for prefix in prefixes()]


def _id_in(prefix: str) -> str:
    return prefix[3:-1]


def location() -> str:
    return "CLIPPYOPS_ENCRYPTION_KEYS" if settings.ENCRYPTION_KEYS else str(settings.ENCRYPTION_KEYS_FILE)


def add_generated_key() -> None:
    """A key that has encrypted anything must never be lost: not to a second rotation, nor to a power cut."""
    path = Path(settings.ENCRYPTION_KEYS_FILE)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        _write_private(path, "\n".join([secrets.token_urlsafe(32), *keys(), ""]))
        os.fsync(folder)
    finally:
        os.close(folder)


def _write_private(path: Path, text: str) -> None:
    """Replace `path` in one step, with a file that only its owner can read."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    os.replace(file.name, path)


def seal(text: str, binding: str) -> str:
    """`binding` says whose value this is; the ciphertext opens under no other."""
    if not (known := keys()):
        raise Unavailable(f"There is no encryption key: {settings.ENCRYPTION_KEYS_FILE} is missing or empty.")
    (prefix, cipher), nonce = _cipher(known[0]), os.urandom(_NONCE)
    sealed = cipher.encrypt(nonce, text.encode(), (prefix + binding).encode())
    return prefix + base64.b64encode(nonce + sealed).decode()


def unseal(ciphertext: str, binding: str) -> str:
    prefix = ciphertext[:PREFIX_LENGTH]
    if (cipher := dict(map(_cipher, keys())).get(prefix)) is None:
        raise KeyMissing(prefix)
    try:
        data = base64.b64decode(ciphertext[PREFIX_LENGTH:])
        return cipher.decrypt(data[:_NONCE], data[_NONCE:], (prefix + binding).encode()).decode()
    except (InvalidTag, ValueError):
        raise Damaged(f"The stored value {binding} is damaged, or belongs elsewhere. Enter it again.") from None


@functools.cache
def _cipher(key: str) -> tuple[str, AESGCM]:
    name, material = (hmac.digest(key.encode(), label, hashlib.sha256) for label in (b"key id", b"encryption"))
    return f"v1.{name[:4].hex()}.", AESGCM(material)
