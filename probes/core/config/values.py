"""Cleaning values as people paste them, or naming what is wrong with them."""

import re
import textwrap
from urllib.parse import urlsplit

from probes.core.config import limits
from probes.core.errors import Invalid
from probes.core.scripts.script import KEY_NAME, Key

# The keys that hold a script's client certificate and private CA, as PEM text.
CLIENT_CERT, CLIENT_KEY, CA_BUNDLE = "client_cert", "client_key", "ca_bundle"

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u200b-\u200f\u2028-\u202e\u2060-\u2069\ufeff\ud800-\udfff]")
_UNSENDABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff]")
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")
# The part before an @, and query fields that plainly hold a credential.
_IN_URL = re.compile(
    r"(?<=//)[^/?#]*@|(?<=[?&])"
    r"(?:[\w-]*(?:secret|password|api[_-]?key|subscription[_-]key|(?:access|auth)[_-]token)|token|key|sig)=[^&#]+&?",
    re.IGNORECASE,
)
_WRAPPERS = ('""', "''", "“”", "‘’", "<>", "``")
_PEM_BLOCK = re.compile(r"(-----BEGIN [A-Z0-9 ]{1,40}-----)([A-Za-z0-9+/=\s]++)(-----END [A-Z0-9 ]{1,40}-----)")


def clean_name(name: str) -> str:
    if not KEY_NAME.fullmatch(name := name.strip()):
        raise Invalid("A key starts with a letter or _, and holds only letters, digits, _, . and -.")
    return name


def clean_line(value: str) -> str:
    """Return a one-line value without the white space or the quotes around it."""
    value = _within_limit(value).strip()
    if len(value) > 1 and value[0] + value[-1] in _WRAPPERS:
        value = value[1:-1].strip()
    _refuse(_CONTROL, value)
    return value


def clean_url(value: str, schemes: str = "https?", *, secret: bool = False) -> str:
    if not (value := clean_line(value)):
        return ""
    if value.startswith("$"):
        raise Invalid("The URL starts with a variable, and those are not expanded here. Write it out.")
    if not re.match(f"(?:{schemes})://", value, re.IGNORECASE):
        for_websockets = " A WebSocket's starts with wss:// or ws://." if "wss" in schemes else ""
        raise Invalid(f"The scheme is missing or wrong: start the URL with https:// or http://.{for_websockets}")
    if re.search(r"\s", value):
        raise Invalid("The URL has a space in it. Remove it, or write it as %20.")
    try:
        parts = urlsplit(value)
        if "@" in parts.netloc or (not secret and _IN_URL.search(f"?{parts.query}")):
            raise Invalid("The URL had credentials in it, before an @ or in its query. They belong in secrets.")
        if not parts.hostname or parts.port == 0:
            raise Invalid("The URL names no host and port to connect to.")
    except ValueError:
        raise Invalid("The URL's host or port cannot be read.") from None
    return value


def without_credentials(value: str) -> str:
    """Return a refused value as it may be shown again."""
    return "" if "PRIVATE KEY" in value else _IN_URL.sub("", value)


def clean_var(key: Key | None, value: str) -> str:
    if key and key.url:
        return clean_url(value, "https?|wss?" if key.free else "https?", secret=key.secret)
    if key and key.choices:
        if (value := clean_line(value).lower()) and value not in key.choices:
            raise Invalid(f"Use {' or '.join(key.choices)}.")
        return value
    if key and not key.free:
        return clean_line(value)
    value = clean_text(value)
    return clean_url(value, "https?|wss?") if is_url(value) else value


def is_url(value: str) -> bool:
    return bool(re.fullmatch(r"\s*(https?|wss?)://\S+\s*", value, re.IGNORECASE))


def clean_secret(value: str) -> str:
    """A secret is kept exactly, since white space can be part of one; see `is_padded`."""
    return clean_text(value)


def clean_text(value: str) -> str:
    """Return text that may span lines, as it is."""
    _refuse(_UNSENDABLE, _within_limit(value))
    return value


def before_control_characters(text: str) -> str:
    """Return as much of the start of `text` as `clean_text` takes."""
    return _UNSENDABLE.split(text, maxsplit=1)[0]


def is_padded(secret: str) -> bool:
    """The line end after PEM text belongs to it."""
    return secret != secret.strip() and not (secret.endswith("-----\n") and secret == secret.lstrip())


def clean_ca_bundle(value: str) -> str:
    """Return the PEM certificates in `value`, without the text that tools write around them."""
    if not _within_limit(value).strip():
        return ""
    if "PRIVATE KEY" in value:
        raise Invalid("This holds a private key. Paste only the CA's certificates.")
    blocks = _CERTIFICATE.findall(value)
    bundle = "".join(line.strip() + "\n" for block in blocks for line in block.splitlines() if line.strip())
    import ssl  # slow to import, and seldom needed

    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=bundle)
    except (ssl.SSLError, ValueError, TypeError):
        raise Invalid("No certificate can be read. Paste PEM text, from -----BEGIN CERTIFICATE----- on.") from None
    return bundle


def restore_pem(setting: str, value: str) -> str:
    """Give PEM text back the line ends that a one-line field or a .env file took. Other values stay as they are."""
    if (
        setting not in (f"secrets.{CLIENT_CERT}", f"secrets.{CLIENT_KEY}", f"vars.{CA_BUNDLE}")
        or "-----BEGIN " not in value
    ):
        return value
    blocks = _PEM_BLOCK.findall(re.sub(r"\\[rn]", "\n", clean_text(value)))
    if len(blocks) == value.count("-----BEGIN "):
        value = "".join("\n".join([begin, *_lines(body), end, ""]) for begin, body, end in blocks)
    return clean_ca_bundle(value) if setting.startswith("vars.") else value


def _lines(body: str) -> list[str]:
    return textwrap.wrap("".join(body.split()), 64, break_on_hyphens=False)


def _within_limit(value: str) -> str:
    if len(value.encode("utf-8", "surrogatepass")) > limits.VALUE_BYTES:
        raise Invalid(f"The value is over the limit of {limits.VALUE_BYTES // limits.KB} KB.")
    return value


def _refuse(characters: re.Pattern[str], value: str) -> None:
    if found := characters.search(value):
        raise Invalid(f"There is a control character (U+{ord(found[0]):04X}) at position {found.start() + 1}.")
