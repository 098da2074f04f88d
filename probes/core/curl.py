"""Writing an adapter's requests as shell commands. Secrets come from variables, and all else is quoted."""

import json
from collections.abc import Mapping, Sequence
from shlex import quote

from probes.core.redaction import MASK

_AUTOMATIC = ("host", "content-length", "accept-encoding", "connection", "user-agent", "accept")
_NEW_UUID = "$(uuidgen 2>/dev/null || cat /proc/sys/kernel/random/uuid)"


def options(proxy: str, ca_file: str) -> str:
    """`ca_file` is shell text, not a name to quote."""
    return (
        "-sS --globoff --max-time 110"
        + f" --proxy {quote(proxy)}" * bool(proxy)
        + f" --cacert {ca_file}" * bool(ca_file)
    )


def commands(adapter: str, variables: Mapping[str, str], prompt: str, flags: str) -> str:
    token = f"TOKEN=$({token_request(variables, flags)} | jq -r .access_token)\n" if adapter == "clippy" else ""
    needs = "CLIENT_ID and CLIENT_SECRET" if adapter == "clippy" else "API_KEY, if the endpoint needs one"
    return f"# Set {needs} first.\n{token}{chat_request(adapter, variables, prompt, flags + ' -i')}\n"


def token_request(variables: Mapping[str, str], flags: str) -> str:
    fields = [f"{name}={variables[name]}" for name in ("scope", "audience") if variables.get(name)]
    arguments = [f"curl {flags} {quote(variables['auth_url'])}", "-d grant_type=client_credentials"]
    arguments += [f"--data-urlencode {quote(field)}" for field in fields]
    if variables.get("auth_method") == "basic":  # RFC 6749 has both halves form-encoded first
        arguments.append('-u "$(printf %s "$CLIENT_ID" | jq -sRr @uri):$(printf %s "$CLIENT_SECRET" | jq -sRr @uri)"')
    else:
        arguments += ['--data-urlencode "client_id=$CLIENT_ID"', '--data-urlencode "client_secret=$CLIENT_SECRET"']
    return _joined(arguments)


def chat_request(adapter: str, variables: Mapping[str, str], prompt: str, flags: str) -> str:
    url = variables["endpoint"]
    if adapter == "clippy":
        header = '-H "Authorization: Bearer $TOKEN"'
        body = '\'{"conversationId": "\'' + f'"{_NEW_UUID}"' + quote(f'", "message": {json.dumps(prompt)}}}')
    else:
        url = url.rstrip("/") + "/chat/completions" * url.rstrip("/").endswith("/v1")
        header = '${API_KEY:+-H "Authorization: Bearer $API_KEY"}'
        turns = [("system", variables.get("system_prompt")), ("user", prompt)]
        messages = [{"role": role, "content": content} for role, content in turns if content]
        body = quote(json.dumps({"model": variables["model"], "messages": messages, "stream": True}))
    return _joined(
        [f"curl {flags} -N {quote(url)}", header, "-H 'Content-Type: application/json'", f"--data-raw {body}"]
    )


def replay(method: str, url: str, headers: Sequence[tuple[str, str]], body: str) -> str:
    """Repeat a recorded request. Each value that was redacted becomes a numbered variable."""
    count = 0

    def word(text: str) -> str:
        nonlocal count
        first, *rest = text.split(MASK)
        numbered = [f'"$SECRET_{count + index}"{quote(part) if part else ""}' for index, part in enumerate(rest, 1)]
        count += len(rest)
        return quote(first) + "".join(numbered)

    arguments = [f"curl {options('', '')} -i -N -X {quote(method)} --url {word(url)}"]
    arguments += [f"-H {word(f'{name}: {value}')}" for name, value in headers if name.lower() not in _AUTOMATIC]
    arguments += [f"--data-raw {word(body)}"] if body else []
    needs = f"# Set {', '.join(f'SECRET_{number + 1}' for number in range(count))} first.\n" if count else ""
    return f"{needs}{_joined(arguments)}\n"


def _joined(arguments: Sequence[str]) -> str:
    return " \\\n  ".join(arguments)
