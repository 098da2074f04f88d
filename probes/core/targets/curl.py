"""A bundled target's requests as shell commands, from an environment's vars alone."""

from collections.abc import Mapping, Sequence

from probes.core.errors import Refused
from probes.core.targets import bundled
from probes.core.targets.target import CurlForms
from probes.core.wire.exchange import Exchange, Fill
from probes.core.wire.redaction import MASK
from probes.core.wire.replay import script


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
    """Repeat one recorded request. Each value that was redacted becomes a numbered variable."""
    masks = "".join([url, *(value for _, value in headers), body]).count(MASK)
    fills = [Fill((f"SECRET_{number + 1}",)) for number in range(masks)]
    return script([Exchange(method=method, url=url, request_headers=list(headers), request_body=body, fills=fills)])


def _forms(adapter: str) -> CurlForms:
    if forms := bundled.target(adapter).curl:
        return forms
    raise Refused(f"The requests of {adapter} are not known ahead of a probe.")
