"""Writing an adapter's requests as shell commands. Secrets come from variables, and all else is quoted."""

from collections.abc import Mapping, Sequence
from shlex import quote

from probes.core.errors import Refused
from probes.core.targets import bundled
from probes.core.targets.target import NEXT_LINE, CurlForms
from probes.core.wire.redaction import MASK

_AUTOMATIC = ("host", "content-length", "accept-encoding", "connection", "user-agent", "accept")


def options(proxy: str, ca_file: str) -> str:
    """`ca_file` is shell text, not a name to quote."""
    flags = "-sS --globoff --max-time 110"
    if proxy:
        flags += f" --proxy {quote(proxy)}"
    if ca_file:
        flags += f" --cacert {ca_file}"
    return flags


def commands(adapter: str, variables: Mapping[str, str], prompt: str, flags: str) -> str:
    forms = _forms(adapter)
    lines = [f"# Set {forms.needs} first."]
    if forms.token_request:
        lines.append(f"TOKEN=$({forms.token_request(variables, flags)} | jq -r .access_token)")
    lines.append(forms.chat_request(variables, prompt, flags + " -i"))
    return "\n".join(lines) + "\n"


def chat_request(adapter: str, variables: Mapping[str, str], prompt: str, flags: str) -> str:
    return _forms(adapter).chat_request(variables, prompt, flags)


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
    return f"{needs}{NEXT_LINE.join(arguments)}\n"


def _forms(adapter: str) -> CurlForms:
    if forms := bundled.target(adapter).curl:
        return forms
    raise Refused(f"The requests of {adapter} are not known ahead of a probe.")
