"""curl commands, for bash or for cmd, as people write them and as browsers and Burp copy them.

A command's words become a `Command`, which an environment's import reads too, and then the request that it would send.
"""

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from urllib.parse import quote

from probes.core.capture.formats import captured, shell
from probes.core.capture.formats.captured import Capture, Request, header_of
from probes.core.capture.formats.shell import Variables
from probes.core.errors import Invalid
from probes.core.text import excerpt, visible

_SHORT = {
    ":": "--next",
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
    *("--doh-url", "--trace", "--trace-ascii", "--stderr", "--proto", "--proto-redir", "--tls-max", "--pinnedpubkey"),
}
# How each data option names a file to read. The others take an @ as text.
_FROM_FILE = {
    **dict.fromkeys(("--data", "--data-binary", "--data-ascii", "--json"), re.compile(r"()@(.*)", re.DOTALL)),
    **dict.fromkeys(("--data-urlencode", "--url-query"), re.compile(r"(\w*+)@(.*)", re.DOTALL)),
    "--form": re.compile(r"([^=]*+)=[@<](?![\w .'-]{1,60}>)(.*)", re.DOTALL),
}
_MOST_OPTIONS = 500

_OTHER_ADDRESS = re.compile(r"(?:data|blob|about):|[\w+.-]{1,30}://", re.IGNORECASE)
_ESCAPED_BRACKET = re.compile(r"\\([\[\]{}])")
_CERT_FILE = re.compile(r"(?:[A-Za-z]:[\\/])?(?:\\:|[^:])*+")  # a password may follow, after a colon
_VARIABLE = re.compile(rf"{shell.UNSET}\$\{{?(\w+)")
_PART_TYPE = re.compile(r";type=[\w.+-]+/[\w.+-]+$")
_OTHER_SIGN_INS = ("--digest", "--ntlm", "--negotiate", "--aws-sigv4")
_REFUSED = {
    r"--expand-.*|--variable": "Put the values in the command itself",
    r"--socks[45]a?(-hostname)?|--preproxy": "Only an HTTP proxy can be used: give one with --proxy, or leave it out",
    r"--request-target": "Put the path in the URL",
}
_FIREFOX_WITH_CARETS = re.compile(r"User-Agent: .* Firefox/1(2[89]|3\d|4[0-2])\.", re.IGNORECASE)
_LEFT_OUT = ("--config", "--resolve", "--connect-to", "--unix-socket", "--capath", "--proxy-header", "--pass")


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


def start(text: str) -> int | None:
    return shell.first_curl(text)


def read(text: str) -> Capture:
    straight = shell.straightened(text)
    paste = shell.read_paste(straight, for_capture=True)
    commands = commands_among(paste.commands)
    on_the_web = [command for command in commands if not _has_other_address(command)]
    if not on_the_web:
        raise Invalid("The text has no curl command with an http:// or https:// URL.")
    variables = Variables(_answers(paste), paste.computed)
    requests = tuple(_request(command, variables) for command in on_the_web)
    options = {name: value for command in on_the_web for name, value in command.options.items()}
    proxy = _proxy(options, variables)
    notes = [*_notes(on_the_web, options), *variables.notes]
    if straight != text:
        notes.append("Curly quotes, as word processors and chat programs make them, were read as straight ones.")
    return Capture(
        "curl command" if len(requests) == 1 else "curl commands",
        requests,
        tuple(notes),
        proxy=proxy,
        client_cert_file=_shown(_cert_file(options.get("--cert", ""))),
        client_key_file=_shown(options.get("--key", "")),
        ca_file=_shown(options.get("--cacert", "")),
    )


def commands_among(commands: list[list[str]]) -> list[Command]:
    curls = (words for program, *words in commands if re.search(r"(^|/)curl(\.exe)?$", program))
    return [command for words in curls for command in _commands(_without_firefoxs_carets(words))]


def query_part(value: str) -> str:
    """Return what --url-query adds to the URL."""
    return value[1:] if value.startswith("+") else _url_encoded(value)


def _without_firefoxs_carets(words: list[str]) -> list[str]:
    """Firefox 140 and its neighbours escape every & and | of a word as for cmd, also in their POSIX form."""
    if not any(map(_FIREFOX_WITH_CARETS.match, words)):
        return words
    return [word if re.search(r"(?<!\^)[&|]", word) else re.sub(r"\^([&|])", r"\1", word) for word in words]


def _commands(words: list[str]) -> Iterator[Command]:
    command = Command()
    for number, (option, value) in enumerate(_options(words)):
        if number == _MOST_OPTIONS:
            raise Invalid(f"A curl command has more than {_MOST_OPTIONS} options.")
        for refused, remedy in _REFUSED.items():
            if re.fullmatch(refused, option):
                raise Invalid(f"curl's {_shown(option)} is not read here. {remedy}.")
        if option == "--next":
            yield command
            command = Command()
        elif option == "--url":
            if not command.url or ("://" in value and "://" not in command.url):
                command.url = value
        elif option == "--header" and value.startswith("@"):
            command.files.append("some headers")
            command.file_names.append(value[1:])
        elif option == "--url-query" and not _FROM_FILE[option].match(value):
            command.query.append(value)
        elif option == "--header":
            name, colon, content = value.partition(":")
            if colon:
                command.headers.append((name.strip(), content.strip()))
        elif option == "--oauth2-bearer":
            command.headers.append(("Authorization", f"Bearer {value}"))
        elif option in _AS_HEADER:
            command.headers.append((_AS_HEADER[option], value))
        elif option not in (*_RAW_DATA, *_FIELD_DATA, "--url-query"):
            command.options[option] = value
        elif option in _FROM_FILE and (from_file := _FROM_FILE[option].match(value)):
            command.files.append(from_file[1] or "the data")
            command.file_names.append(from_file[2])
        else:
            command.data.append(Data(value, raw=option in _RAW_DATA, option=option))
    yield command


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


def _has_other_address(command: Command) -> bool:
    return bool(_OTHER_ADDRESS.match(command.url)) and not captured.is_web_address(command.url)


def _answers(paste: shell.Paste) -> set[str]:
    """Return the variables that hold what curl got, at once or by way of another such variable."""
    answers: set[str] = set()
    seen: dict[int, bool] = {}  # one substitution can stand in many variables
    for name, commands in paste.computed.items():
        if id(commands) not in seen:
            used = {variable for words in commands for word in words for variable in _VARIABLE.findall(word)}
            seen[id(commands)] = bool(used & answers or commands_among(commands))
        if seen[id(commands)]:
            answers.add(name)
    return answers


def _request(command: Command, variables: Variables) -> Request:
    _refuse_what_is_missing(command)
    options = command.options
    headers = [variables.in_header(name, value) for name, value in command.headers if not _is_cookie_file(name, value)]
    if "--user" in options and not captured.has_header(headers, "Authorization"):
        user, _, password = variables.in_credential(options["--user"]).partition(":")
        headers.append(captured.basic_header(user, password))
    data = [replace(item, text=variables.in_text(item.text, "body")) for item in command.data]
    content_type, body = _body(data)
    query = [query_part(variables.in_text(field, "URL")) for field in command.query]
    method = "HEAD" if "--head" in options else "GET"
    if data and "--get" in options:
        query, body = [*query, body], ""
    elif data:
        method = "POST"
        headers = _with_content_type(headers, content_type)
    method = variables.in_text(options.get("--request", method), "method")
    return captured.request(method, _url(command, query, variables), headers, body)


def _refuse_what_is_missing(command: Command) -> None:
    if not command.url:
        raise Invalid("A curl command has no URL. If it spans lines, each but the last must end with \\ (^ for cmd).")
    names = [*command.file_names, command.options.get("--upload-file")]
    if names[0] is not None:
        source = "its standard input" if names[0] == "-" else f"the file {_shown(names[0].partition(';')[0])}"
        raise Invalid(
            f"The curl command reads part of the request from {source}, and no file is opened here. "
            "Put that text in the command itself."
        )
    for option in _OTHER_SIGN_INS:
        if option in command.options:
            raise Invalid(f"The curl command signs in with {option}, for which an adapter must be written by hand.")


def _is_cookie_file(name: str, value: str) -> bool:
    is_open = shell.UNSET in value or shell.SUBSTITUTED in value or value.startswith("$")
    return name == "Cookie" and bool(value) and "=" not in value and not is_open


def _url(command: Command, query: list[str], variables: Variables) -> str:
    url = variables.in_url(command.url.strip()).partition("#")[0]
    if "--globoff" not in command.options:
        url = _ESCAPED_BRACKET.sub(r"\1", url)
    if not captured.is_web_address(url):
        url = f"http://{url}"
    return captured.with_query(url, "&".join(query))


def _body(data: list[Data]) -> tuple[str, str]:
    """Return the content type that curl implies, and the body."""
    parts = [item for item in data if item.option in ("--form", "--form-string")]
    if parts and len(parts) < len(data):
        raise Invalid("The curl command has both -F and -d, which curl refuses too. Keep one of them.")
    if parts:
        return captured.multipart(map(_part, parts))
    if any(item.option == "--json" for item in data):
        return "application/json", "".join(item.text for item in data)
    return captured.FORM, "&".join(item.text if item.raw else _url_encoded(item.text) for item in data)


def _part(data: Data) -> tuple[str, str]:
    name, _, value = data.text.partition("=")
    if data.option == "--form":
        value = _PART_TYPE.sub("", value)
        if len(value) > 1 and value[0] == value[-1] == '"':  # as Postman writes it
            value = re.sub(r'\\([\\"])', r"\1", value[1:-1])
    return name, value


def _url_encoded(field: str) -> str:
    name, equals, value = field.partition("=") if "=" in field else ("", "", field)
    encoded = quote(captured.well_formed(value), safe="$").replace("%20", "+")
    return f"{name}{equals}{encoded}" if name else encoded


def _with_content_type(headers: list[tuple[str, str]], implied: str) -> list[tuple[str, str]]:
    if implied.startswith("multipart/"):  # only curl knows the boundary
        headers = [(name, value) for name, value in headers if name.lower() != "content-type"]
    names = ("Content-Type", "Accept") if implied == "application/json" else ("Content-Type",)
    return [*headers, *((name, implied) for name in names if not captured.has_header(headers, name))]


def _proxy(options: dict[str, str], variables: Variables) -> str:
    proxy = variables.in_url(options.get("--proxy", ""))
    if not proxy:
        return ""
    scheme, _, address = proxy.partition("://") if "://" in proxy else ("http", "", proxy)
    if "--proxy-user" in options:
        pair = captured.well_formed(variables.in_credential(options["--proxy-user"]))
        credentials = ":".join(quote(part, safe="$") for part in pair.split(":", 1))
        address = f"{credentials}@{address.rpartition('@')[2]}"
    return f"{scheme}://{address}"


def _cert_file(option: str) -> str:
    found = _CERT_FILE.match(option.replace("$env:", "$"))
    return found[0].replace("\\:", ":") if found else ""


def _shown(file_name: str) -> str:
    return visible(excerpt(file_name.replace(shell.UNSET, "")))


def _notes(commands: list[Command], options: dict[str, str]) -> list[str]:
    notes = []
    if any(not captured.is_web_address(command.url.strip()) for command in commands):
        notes.append("A URL has no scheme, so it was read as http://, as curl reads it.")
    if any(_is_cookie_file(*header) for command in commands for header in command.headers):
        notes.append("The cookies that curl reads from a file were left out.")
    if "--insecure" in options:
        notes.append("--insecure was left out: an adapter verifies TLS. For a private CA, give its certificate.")
    if _cert_file(cert := options.get("--cert", "")).count(":") < cert.replace("$env:", "$").count(":"):
        notes.append("The client certificate's password was left out. Give its key without one.")
    if left_out := [option for option in _LEFT_OUT if option in options]:
        notes.append(f"These options of curl were left out: {', '.join(left_out)}.")
    return notes
