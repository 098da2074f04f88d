"""Turning a curl command's words into the request that it would send. This knows nothing of adapters or keys."""

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from probes.core.capture.captured import header_of
from probes.core.errors import Invalid

_SHORT = {
    "A": "--user-agent",
    "E": "--cert",
    "F": "--form",
    "G": "--get",
    "H": "--header",
    "I": "--head",
    "K": "--config",
    "T": "--upload-file",
    "U": "--proxy-user",
    "X": "--request",
    "b": "--cookie",
    "d": "--data",
    "e": "--referer",
    "g": "--globoff",
    "k": "--insecure",
    "u": "--user",
    "x": "--proxy",
}
_SHORT_WITH_VALUE = "dFHuxXoAbceEKmwDTUrCyYz"
_RAW_DATA = ("--data", "--data-raw", "--data-binary", "--data-ascii", "--json")
_FIELD_DATA = ("--data-urlencode", "--form", "--form-string")
_AS_HEADER = {"--cookie": "Cookie", "--referer": "Referer", "--user-agent": "User-Agent"}
_WITH_VALUE = {
    *_RAW_DATA,
    *_FIELD_DATA,
    *_AS_HEADER,
    *("--header", "--user", "--proxy", "--url", "--request", "--output", "--config", "--pass", "--max-redirs"),
    *("--cacert", "--capath", "--cert", "--key", "--max-time", "--connect-timeout", "--write-out", "--retry"),
    *("--resolve", "--connect-to", "--noproxy", "--proxy-user", "--dump-header", "--cookie-jar", "--oauth2-bearer"),
    *("--upload-file", "--url-query", "--cert-type", "--key-type", "--proxy-header", "--proxy-cacert", "--range"),
    *("--retry-delay", "--retry-max-time", "--limit-rate", "--interface", "--unix-socket", "--aws-sigv4", "--ciphers"),
}
# How each data option names a file to read. The others take an @ as text.
_FROM_FILE = {
    **dict.fromkeys(("--data", "--data-binary", "--data-ascii", "--json"), re.compile(r"()@(.*)", re.DOTALL)),
    "--data-urlencode": re.compile(r"(\w*+)@(.*)", re.DOTALL),
    "--form": re.compile(r"([^=]*+)=[@<](?![\w .'-]{1,60}>)(.*)", re.DOTALL),
}
_MOST_OPTIONS = 500


@dataclass(frozen=True)
class Data:
    """One data option. Raw text is sent as it is; otherwise it is one `name=value`, which curl encodes."""

    text: str
    raw: bool
    option: str = field(default="--data", compare=False)

    @property
    def is_json(self) -> bool:
        return self.raw and self.text.lstrip().startswith("{")


@dataclass
class Command:
    """Its values may hold the marks of `shell`, for what the pasted text leaves open."""

    url: str = ""
    headers: list[tuple[str, str]] = field(default_factory=list, repr=False)
    data: list[Data] = field(default_factory=list, repr=False)
    files: list[str] = field(default_factory=list)  # what curl would read from a file: "the data", or a field's name
    file_names: list[str] = field(default_factory=list)  # the names of those files
    query: list[str] = field(default_factory=list, repr=False)  # from --url-query
    options: dict[str, str] = field(default_factory=dict, repr=False)  # all the others, under their long names

    @property
    def sends_data(self) -> bool:
        return bool(self.data or self.files)

    def header(self, name: str) -> str:
        return header_of(self.headers, name)

    @property
    def basic_credentials(self) -> tuple[str, str] | None:
        """The user and the password. Both are blank where the header cannot be decoded."""
        scheme, _, encoded = self.header("Authorization").partition(" ")
        pair = self.options.get("--user")
        if scheme.lower() == "basic":
            try:
                pair = base64.b64decode(encoded.strip(), validate=True).decode()
            except ValueError:
                pair = ""
        if pair is None:
            return None
        user, _, password = pair.partition(":")
        return user, password


def of_commands(commands: list[list[str]]) -> list[Command]:
    return [_request(words) for program, *words in commands if re.search(r"(^|/)curl(\.exe)?$", program)]


def _request(words: list[str]) -> Command:
    request = Command()
    for number, (option, value) in enumerate(_options(words)):
        if number == _MOST_OPTIONS:
            raise Invalid(f"A curl command has more than {_MOST_OPTIONS} options.")
        if option == "--url":
            if not request.url or ("://" in value and "://" not in request.url):
                request.url = value
        elif option == "--header" and value.startswith("@"):
            request.files.append("some headers")
            request.file_names.append(value[1:])
        elif option == "--url-query":
            request.query.append(value)
        elif option == "--header":
            name, colon, content = value.partition(":")
            if colon:
                request.headers.append((name.strip(), content.strip()))
        elif option == "--oauth2-bearer":
            request.headers.append(("Authorization", f"Bearer {value}"))
        elif option in _AS_HEADER:
            request.headers.append((_AS_HEADER[option], value))
        elif option not in (*_RAW_DATA, *_FIELD_DATA):
            request.options[option] = value
        elif option in _FROM_FILE and (from_file := _FROM_FILE[option].match(value)):
            request.files.append(from_file[1] or "the data")
            request.file_names.append(from_file[2])
        else:
            request.data.append(Data(value, raw=option in _RAW_DATA, option=option))
    return request


def _options(words: list[str]) -> Iterator[tuple[str, str]]:
    """Yield each option under its long name. A word that is no option is a URL."""
    remaining = iter(words)
    for word in remaining:
        name, equals, attached = word.partition("=")
        if name in _WITH_VALUE:
            yield name, attached if equals else next(remaining, "")
        elif word.startswith("--"):
            yield name, ""
        elif word.startswith("-"):
            for at, letter in enumerate(word[1:], 2):
                option = _SHORT.get(letter, f"-{letter}")
                if letter in _SHORT_WITH_VALUE:
                    yield option, word[at:] or next(remaining, "")
                    break
                yield option, ""
        else:
            yield "--url", word
