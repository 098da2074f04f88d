"""How a recorded request is made again without its secrets: which variable stands where, and who gives its value."""

import re
from dataclasses import dataclass
from enum import StrEnum

_OF_THE_SHELL = ("PATH", "HOME", "USER", "IFS", "UID", "PWD", "SHELL", "LANG", "TERM", "ENV", "PS1", "RANDOM")


class Encoding(StrEnum):
    PLAIN = "plain"
    URL = "url"
    JSON = "json"
    BASIC = "basic"  # the values joined by a colon, in Base64
    BASIC_OF_URL = "basic_of_url"  # the same, with each value URL-encoded first, as RFC 6749 has it


@dataclass(frozen=True)
class Fill:
    """What stood where a request has a mask: variables, or a `text` that is no secret, or else it is not known."""

    variables: tuple[str, ...] = ()
    encoding: str = Encoding.PLAIN
    text: str = ""


@dataclass(frozen=True)
class Given:
    """A value that a response gave to later requests, from a `header`, from a JSON `path`, or as its whole body."""

    variable: str
    path: tuple[str | int, ...] | None = None
    header: str = ""
    text: str = ""  # the value, where it is no secret and so stands in the later requests as it is


def shell_name(key: str) -> str:
    name = re.sub(r"[^A-Za-z0-9]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key[:60])).strip("_").upper()
    return name if name[:1].isalpha() and name not in _OF_THE_SHELL else f"THE_{name or 'VALUE'}"
