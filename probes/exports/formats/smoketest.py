"""The curl format: a bash script that fails loudly unless a whole reply arrives."""

from shlex import quote

from probes.core.errors import Refused
from probes.core.reader.output import COUNTS_EXPECTED, TOKEN_COUNTS_VAR
from probes.core.targets import bundled
from probes.core.turn import validation
from probes.core.wire import replay
from probes.exports.varset import VarSet

_START = """\
set -euo pipefail
fail() { printf 'FAILED: %s\\n' "$1" >&2; exit 1; }
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"""
_TOKEN = """\
status=$({request}) || fail "the identity provider cannot be reached"
[ "$status" = 200 ] || fail "the token request answered $status"
TOKEN=$(sed -n 's/.*"access_token" *: *"\\([^"]*\\)".*/\\1/p' "$work/body")
[ -n "$TOKEN" ] || fail "the token response holds no access_token"
"""
_CHAT = """\
status=$({request}) || fail "the target cannot be reached, or dropped the connection"
[ "$status" = 200 ] || fail "the target answered $status"
! grep -aEq '^(event: ?error|data: ?[{{] *"error")' "$work/body" || fail "the stream has an error event"
! grep -aEq '"finish_reason" *: *"(abort|error|content_filter)' "$work/body" || fail "the reply was aborted or filtered"
grep -aEq {text} "$work/body" || fail "the response holds no reply text"
grep -aEq {end} "$work/body" || fail "the stream was cut before its end"
{counts}echo "OK: a whole reply arrived"
"""
_COUNTS = """\
grep -aEq '"(prompt|completion)Tokens" *: *[0-9]' "$work/body" || fail "the model died: the stream has no token counts"
"""
# Content is a string, or a list that starts with a part of text.
_REPLY_TEXT = '^data:.*"content" *: *([[] *[{] *("type" *: *"text" *, *)?"text" *: *)?" *[^" ]'


def write(var_set: VarSet) -> str:
    config, environment = var_set.config, var_set.environment
    if not (forms := bundled.target(config.script.profile).curl):
        names = " and ".join(name for name, target in bundled.TARGETS.items() if target.curl)
        raise Refused(f"Only {names} have a curl smoke test. Export config and script, and use `probe --config`.")
    if config.script.hideable_urls & config.secrets.keys():
        raise Refused(
            "The curl smoke test cannot take a secret URL. Export config and script, and use `probe --config`."
        )
    parts = [
        f"#!/usr/bin/env bash\n# A smoke test of {environment.slug}, revision {environment.revision.number}.\n{_START}"
    ]
    secrets = [
        variable for variable in var_set.variables if variable.secret and config.script.key(variable.key, secret=True)
    ]
    parts.append("".join(_variable(secret.key.upper(), secret.value) for secret in secrets))
    if config.connection.ca_bundle:
        parts.append(f'printf %s {quote(config.connection.ca_bundle)} > "$work/ca.pem"\n')
    if config.connection.proxy and config.connection.proxy_user:
        parts.append(_variable(replay.PROXY_PASSWORD, None))
    ca_file = '"$work/ca.pem"' if config.connection.ca_bundle else ""
    flags = replay.options(config.connection.proxy, ca_file, config.connection.proxy_user)
    flags += " -o \"$work/body\" -w '%{http_code}'"
    if forms.token_request:
        parts.append(_TOKEN.format(request=forms.token_request(config.vars, flags)))
    chat_request = forms.chat_request(config.vars, validation.PROMPT, flags)
    counts = _COUNTS if var_set.vars.get(TOKEN_COUNTS_VAR) == COUNTS_EXPECTED else ""
    end = quote(forms.end_pattern)
    parts.append(_CHAT.format(request=chat_request, text=quote(_REPLY_TEXT), end=end, counts=counts))
    return "\n".join(parts)


def _variable(name: str, value: str | None) -> str:
    return f'[ -n "${{{name}:-}}" ] || fail "set {name} first"\n' if value is None else f"{name}={quote(value)}\n"
