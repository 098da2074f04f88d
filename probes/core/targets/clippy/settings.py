"""Clippy's settings, as the files that people import name them and as curl commands use them."""

import json
from collections.abc import Collection, Mapping
from shlex import quote

from probes.core.targets.target import CurlForms
from probes.core.wire.replay import NEW_UUID, NEXT_LINE

CHAT_PATH = "/api/chat"

USUAL_NAMES = {
    "auth_url": ("TOKEN_URL", "TOKEN_URI", "TOKEN_ENDPOINT", "ACCESS_TOKEN_URL", "OAUTH_TOKEN_URL", "OIDC_TOKEN_URL"),
    "endpoint": ("CHAT_URL", "CHAT_ENDPOINT"),
    "scope": ("M2M_SCOPE", "OAUTH_SCOPE"),
    "audience": ("M2M_AUDIENCE", "OAUTH_AUDIENCE"),
    "client_id": ("M2M_CLIENT_ID", "OAUTH_CLIENT_ID"),
    "client_secret": ("M2M_CLIENT_SECRET", "OAUTH_CLIENT_SECRET"),
    "base_url": ("BASE_URL", "CLIPPY_URL", "CLIPPY_BASE_URL"),
}


def join_parts(imported: Mapping[str, str], _keys: Collection[str]) -> dict[str, str]:
    values = dict(imported)
    if "endpoint" not in values and "://" in values.get("base_url", ""):
        base = values.pop("base_url").strip().rstrip("/")
        values["endpoint"] = base.removesuffix(CHAT_PATH).removesuffix("/api") + CHAT_PATH
    return values


def _token_request(variables: Mapping[str, str], flags: str) -> str:
    fields = [f"{name}={variables[name]}" for name in ("scope", "audience") if variables.get(name)]
    arguments = [f"curl {flags} {quote(variables['auth_url'])}", "-d grant_type=client_credentials"]
    arguments += [f"--data-urlencode {quote(field)}" for field in fields]
    if variables.get("auth_method") == "basic":  # RFC 6749 has both halves form-encoded first
        arguments.append('-u "$(printf %s "$CLIENT_ID" | jq -sRr @uri):$(printf %s "$CLIENT_SECRET" | jq -sRr @uri)"')
    else:
        arguments += ['--data-urlencode "client_id=$CLIENT_ID"', '--data-urlencode "client_secret=$CLIENT_SECRET"']
    return NEXT_LINE.join(arguments)


def _chat_request(variables: Mapping[str, str], prompt: str, flags: str) -> str:
    body = '\'{"conversationId": "\'' + f'"{NEW_UUID}"' + quote(f'", "message": {json.dumps(prompt)}}}')
    headers = ['-H "Authorization: Bearer $TOKEN"', "-H 'Content-Type: application/json'"]
    return NEXT_LINE.join([f"curl {flags} -N {quote(variables['endpoint'])}", *headers, f"--data-raw {body}"])


FORMS = CurlForms(_chat_request, "^event: ?done", _token_request)
