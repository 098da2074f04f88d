"""Finding settings in curl commands: one that chats, and perhaps one that gets its token."""

import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote, unquote_plus

from probes.core.capture.formats import captured, curl, shell
from probes.core.capture.formats.curl import Command
from probes.core.config import settings
from probes.core.errors import Invalid
from probes.core.reader.values import json_object
from probes.environments.imports.found import MOST_ENTRIES, Found

# An & starts a new field only before one of these, so that one inside a secret stays in it.
_NEXT_FIELD = re.compile(r"&(?=(?:grant_type|client_id|client_secret|scope|audience|resource)=)")
_ANY_FIELD = re.compile(r"&(?=[a-z_]{3,}=)")
_KEY_HEADER = re.compile(r"(?:api[-_]?|subscription-)key$|^x-(?:auth|access|api)-token$", re.IGNORECASE)
_ROUTINE_HEADERS = ("accept", "content-type", "content-length")
_ROUTINE_FIELDS = ("grant_type", "messages", "stream", "stream_options")
_UNIMPORTED_OPTIONS = ("--cert", "--key", "--config", "--resolve", "--connect-to")


def looks_like_it(text: str) -> bool:
    """A setting's value may mention curl, or even run it, and the file is a .env file all the same."""
    if not shell.may_run_curl(text):
        return False
    try:
        paste = shell.read_paste(shell.straightened(text))
        requests = curl.commands_among(paste.commands)
    except Invalid:
        return True  # `read` says what is wrong
    return any(paste.runs_curl or _asks_for_token(request) or _sends_json(request) for request in requests)


def read(text: str) -> Found:
    paste = shell.read_paste(shell.straightened(text))
    requests = curl.commands_among(paste.commands)
    found = Found("pair of curl commands" if len(requests) == 2 else "curl command")
    if shell.straightened(text) != text:
        found.notes.append("Curly quotes, as word processors and chat programs make them, were read as straight ones.")
    gets_token = any(map(_asks_for_token, requests))
    for request in requests:
        if _asks_for_token(request):
            _read_token_request(request, found)
        elif request.sends_data:
            _read_chat_request(request, found, gets_token=gets_token)
        else:
            found.notes.append("A command that sends no data was left out.")
        _read_connection(request, found)
    # A line of Base64 looks like a variable with no value, and its name may be a secret.
    found.keys += [
        (name, value)
        for name, value in paste.unused_variables.items()
        if value.strip("=") not in ("", shell.SUBSTITUTED)
    ]
    found.keys = [(name, _value(name, value or "")) for name, value in found.keys]
    return found


def _asks_for_token(request: Command) -> bool:
    return not {"grant_type", "client_secret"}.isdisjoint(dict(_fields(request, Found(""))))


def _sends_json(request: Command) -> bool:
    return any(data.is_json for data in request.data)


def _read_token_request(request: Command, found: Found) -> None:
    fields, credentials = dict(_fields(request, found)), request.basic_credentials
    if credentials:
        fields["client_id"], fields["client_secret"] = credentials
    found.keys += [("auth_url", request.url), ("auth_method", "basic" if credentials else "post")]
    _keep_fields(fields, found)
    _leave_out_headers(request, found, used="Authorization" if credentials else "")


def _read_chat_request(request: Command, found: Found, *, gets_token: bool) -> None:
    found.keys.append(("endpoint", captured.with_query(request.url, "&".join(map(curl.query_part, request.query)))))
    fields = dict(_fields(request, found))
    found.fits = ("openai",) if "messages" in fields else ("clippy",) if "message" in fields else ()
    _keep_fields(fields, found)
    if system_prompt := _system_prompt(fields.get("messages")):
        found.keys.append(("system_prompt", system_prompt))

    scheme, _, token = request.header("Authorization").partition(" ")
    keys = [(name, value) for name, value in request.headers if _KEY_HEADER.search(name)]
    if scheme.lower() == "bearer" and not gets_token:
        keys.insert(0, ("Authorization", token.strip()))
    header = "Authorization" if gets_token else ""
    if keys:
        header, key = keys[0]
        found.keys += [("api_key", key), ("key_header", header)]
        if header == "Authorization":
            found.implied.append("key_header")
    _leave_out_headers(request, found, used=header)
    if "--user" in request.options:
        found.leave_out("no setting holds such an option", ["--user"])


def _read_connection(request: Command, found: Found) -> None:
    if "--proxy" in request.options:
        found.others.append((settings.PROXY_URL, _value("proxy", request.options["--proxy"])))
    if "--proxy-user" in request.options:
        user, _, password = request.options["--proxy-user"].partition(":")
        found.others += [
            (settings.PROXY_USER, _value("user", user)),
            (settings.PROXY_PASSWORD, _value(settings.PROXY_PASSWORD, password)),
        ]
    if "--cert" in request.options:
        found.notes.append("A client certificate needs a script that loads it. `clippyops adapter new` writes one.")
    if "--cacert" in request.options or "--insecure" in request.options:
        found.notes.append("Probes always verify TLS. For a private CA, paste its certificate into the CA bundle.")
    found.leave_out("curl reads it from a file", request.files)
    found.leave_out(
        "no setting holds such an option", [name for name in _UNIMPORTED_OPTIONS if name in request.options]
    )


def _leave_out_headers(request: Command, found: Found, used: str) -> None:
    names = [name for name, _ in request.headers if name.lower() not in (*_ROUTINE_HEADERS, used.lower())]
    found.leave_out("no setting holds such a header", names)


def _keep_fields(fields: dict[str, Any], found: Found) -> None:
    for name, value in fields.items():
        if name in _ROUTINE_FIELDS:
            continue
        if isinstance(value, dict | list):
            found.unknown.append(name)
        else:
            found.keys.append((name, value if isinstance(value, str) else json.dumps(value)))


def _system_prompt(messages: Any) -> str:
    first = messages[0] if isinstance(messages, list) and messages else None
    if not isinstance(first, dict) or first.get("role") not in ("system", "developer"):
        return ""
    content = first.get("content")
    parts = content if isinstance(content, list) else [{"text": content}]
    return "".join(part["text"] for part in parts if isinstance(part, dict) and isinstance(part.get("text"), str))


def _fields(request: Command, found: Found) -> Iterator[tuple[str, Any]]:
    for data in request.data:
        if data.is_json:
            fields = json_object(data.text.replace(shell.UNSET, "\\u0000"))
            if not fields and data.text.strip() != "{}":
                found.notes.append("Left out, since it is not valid JSON: the request's body. Check its quotes.")
            yield from fields.items()
            continue
        whole_form = data.raw and bool(_NEXT_FIELD.search(data.text))
        parts = _ANY_FIELD.split(data.text, MOST_ENTRIES) if whole_form else [data.text]
        for name, equals, value in (part.partition("=") for part in parts):
            if equals:
                yield name, _decoded(name, value, found, whole_form=whole_form) if data.raw else value
            else:
                found.notes.append("Left out, since it is neither JSON nor a form: the request's body.")


def _decoded(name: str, value: str, found: Found, *, whole_form: bool) -> str:
    """-d sends its text as it is. People encode a whole form themselves, and seldom a lone secret."""
    if not name.startswith("client_"):
        return unquote_plus(value)
    if unquote(value) != value:
        how = "was decoded, as part of a form" if whole_form else "was taken exactly as typed"
        found.notes.append(f"{name} holds % escapes, and {how}. If that is wrong, use --data-urlencode for it.")
    return unquote(value) if whole_form else value


def _value(name: str, value: str) -> str | None:
    """Return None where the value depends on something that the text does not hold.

    A $name inside a longer secret is taken as part of it: nobody builds a secret from pieces.
    """
    if name.startswith("client_") or name in ("api_key", settings.PROXY_PASSWORD):
        variable = bool(re.fullmatch(rf"{shell.UNSET}\$[\w{{}}:]+", value))
    else:
        variable = shell.UNSET in value
    return None if variable or not value or shell.SUBSTITUTED in value else value.replace(shell.UNSET, "")
