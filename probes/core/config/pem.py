"""The keys that hold a script's client certificate and private CA, as PEM text."""

import re
import textwrap

from probes.core.config import values

CERTIFICATE, KEY, CA_BUNDLE = "client_cert", "client_key", "ca_bundle"
_BLOCK = re.compile(r"(-----BEGIN [A-Z0-9 ]{1,40}-----)([A-Za-z0-9+/=\s]++)(-----END [A-Z0-9 ]{1,40}-----)")


def clean(setting: str, value: str) -> str:
    """Give PEM text back the line ends that a one-line field or a .env file took. Other values stay as they are."""
    if setting not in (f"secrets.{CERTIFICATE}", f"secrets.{KEY}", f"vars.{CA_BUNDLE}") or "-----BEGIN " not in value:
        return value
    blocks = _BLOCK.findall(re.sub(r"\\[rn]", "\n", values.clean_text(value)))
    if len(blocks) == value.count("-----BEGIN "):
        value = "".join("\n".join([begin, *_lines(body), end, ""]) for begin, body, end in blocks)
    return values.clean_ca_bundle(value) if setting.startswith("vars.") else value


def _lines(body: str) -> list[str]:
    return textwrap.wrap("".join(body.split()), 64, break_on_hyphens=False)
