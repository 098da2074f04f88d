"""Reading a pair of curl commands: one gets a token, the other chats with it."""

import base64
import re
from collections.abc import Iterator
from urllib.parse import unquote, unquote_plus

from probes.core.text import json_object
from probes.environments.importing import shell
from probes.environments.importing.found import Found

_COMMAND = re.compile(
    r"""^[ \t]*([$%] +)?(export +)?(\w+=)?"?(\$\(|`)?[ \t]*(\S*/)?curl(\.exe)?[ \t\\]""", re.MULTILINE
)

_CURLY = re.compile(r"(?:\s-[\w-]{1,20}[ =]|curl |\w=)[“‘]")
_SHORT = dict(zip("dFHux", ("--data", "--form", "--header", "--user", "--proxy"), strict=True))
_SHORT_WITH_VALUE = "dFHuxXoAbceEKmwDTUrCyYz"
_DATA = ("--data", "--data-raw", "--data-binary", "--data-ascii", "--json")
_LITERAL_DATA = ("--data-urlencode", "--form", "--form-string")
_WITH_VALUE = (
    *_DATA,
    *_LITERAL_DATA,
    *("--header", "--user", "--proxy", "--url", "--request", "--output", "--user-agent", "--cookie", "--referer"),
    *("--cacert", "--capath", "--cert", "--key", "--max-time", "--connect-timeout", "--write-out", "--retry"),
    *("--resolve", "--connect-to", "--noproxy", "--proxy-user", "--dump-header", "--cookie-jar", "--oauth2-bearer"),
)
# An & starts a new field only before one of these, so that one inside a secret stays in it.
_NEXT_FIELD = re.compile(r"&(?=(?:grant_type|client_id|client_secret|scope|audience|resource)=)")
_ANY_FIELD = re.compile(r"&(?=[a-z_]{3,}=)")


def looks_like_it(text: str) -> bool:
    return bool(_COMMAND.search(text) and re.search(r"\s(-\w*[dFu]|--(data|json|form))", text))


def read(text: str) -> Found:
    found = Found("pair of curl commands")
    if _CURLY.search(text):
        text = text.translate(str.maketrans("“”‘’", "\"\"''"))
        found.notes.append("Curly quotes, as word processors and chat programs make them, were read as straight ones.")
    for program, *words in shell.commands(text):
        if not re.search(r"(^|/)curl(\.exe)?$", program):
            continue
        options = list(_options(words))
        fields, credentials = dict(_fields(options, found)), _credentials(options)
        urls = [value for name, value in options if name == "--url"]
        url = next((candidate for candidate in urls if "://" in candidate), next(iter(urls), ""))
        if "grant_type" in fields or "client_secret" in fields:
            found.keys += [("auth_url", url), ("auth_method", "basic" if credentials else "post")]
            found.keys += [(name, value) for name, value in (fields | credentials).items() if name != "grant_type"]
        elif any(name in _DATA for name, _ in options):
            found.keys.append(("endpoint", url))
        else:
            found.notes.append("A command that sends no data was left out.")
        found.others += [("connection.proxy", value) for name, value in options if name == "--proxy"]
        if any(name in ("--cacert", "--insecure", "-k") for name, _ in options):
            found.notes.append("Probes always verify TLS. For a private CA, paste its certificate into the CA bundle.")
    found.keys = [(name, _value(name, value or "")) for name, value in found.keys]
    found.others = [(name, _value(name, value or "")) for name, value in found.others]
    return found


def _options(words: list[str]) -> Iterator[tuple[str, str]]:
    """Yield each option under its long name. A word that is no option is a URL."""
    remaining = iter(words)
    for word in remaining:
        name, equals, attached = word.partition("=")
        if name in _WITH_VALUE:
            yield name, attached if equals else next(remaining, "")
        elif word.startswith("--"):
            yield word, ""
        elif word.startswith("-"):
            for at, letter in enumerate(word[1:], 2):
                if letter in _SHORT_WITH_VALUE:
                    yield _SHORT.get(letter, f"-{letter}"), word[at:] or next(remaining, "")
                    break
                yield f"-{letter}", ""
        else:
            yield "--url", word


def _fields(options: list[tuple[str, str]], found: Found) -> Iterator[tuple[str, str]]:
    for option, data in options:
        if option in _DATA and data.lstrip().startswith("{"):
            yield from (
                (name, value)
                for name, value in json_object(data.replace(shell.UNSET, "\\u0000")).items()
                if isinstance(value, str)
            )
        elif option in (*_DATA, *_LITERAL_DATA):
            parts = _NEXT_FIELD.split(data) if option in _DATA else [data]
            parts = _ANY_FIELD.split(data) if len(parts) > 1 else parts
            if re.match(r"\w*@", data):
                found.notes.append(
                    f"Left out, since curl reads it from a file: {data.partition('@')[0] or 'the data'}."
                )
                continue
            for name, equals, value in (part.partition("=") for part in parts):
                if equals:
                    yield name, _decoded(name, value, found, whole_form=len(parts) > 1) if option in _DATA else value


def _decoded(name: str, value: str, found: Found, *, whole_form: bool) -> str:
    """-d sends its text as it is. People encode a whole form themselves, and seldom a lone secret."""
    if not name.startswith("client_"):
        return unquote_plus(value)
    if unquote(value) != value:
        how = "was decoded, as part of a form" if whole_form else "was taken exactly as typed"
        found.notes.append(f"{name} holds % escapes, and {how}. If that is wrong, use --data-urlencode for it.")
    return unquote(value) if whole_form else value


def _credentials(options: list[tuple[str, str]]) -> dict[str, str]:
    for option, value in options:
        if option == "--header" and (header := re.fullmatch(r"authorization:\s*basic\s+(.*)", value, re.IGNORECASE)):
            try:
                option, value = "--user", base64.b64decode(header[1].strip(), validate=True).decode()
            except ValueError:
                option, value = "--user", ":"
        if option == "--user":
            name, _, secret = value.partition(":")
            return {"client_id": name, "client_secret": secret}
    return {}


def _value(name: str, value: str) -> str | None:
    """Return None where the value depends on something that the text does not hold.

    A $name inside a longer secret is taken as part of it: nobody builds a secret from pieces.
    """
    variable = re.fullmatch(rf"{shell.UNSET}\$[\w{{}}]+", value) if name.startswith("client_") else shell.UNSET in value
    return None if variable or not value or shell.SUBSTITUTED in value else value.replace(shell.UNSET, "")
