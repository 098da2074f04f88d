"""Clippy's two requests as curl commands."""

import json
from collections.abc import Mapping
from shlex import quote

from probes.core.targets.target import CurlForms
from probes.core.wire.replay import NEW_UUID, NEXT_LINE


def token_request(variables: Mapping[str, str], flags: str) -> str:
    fields = [f"{name}={variables[name]}" for name in ("scope", "audience") if variables.get(name)]
    arguments = [f"curl {flags} {quote(variables['auth_url'])}", "-d grant_type=client_credentials"]
    arguments += [f"--data-urlencode {quote(field)}" for field in fields]
    if variables.get("auth_method") == "basic":  # RFC 6749 has both halves form-encoded first
        arguments.append('-u "$(printf %s "$CLIENT_ID" | jq -sRr @uri):$(printf %s "$CLIENT_SECRET" | jq -sRr @uri)"')
    else:
        arguments += ['--data-urlencode "client_id=$CLIENT_ID"', '--data-urlencode "client_secret=$CLIENT_SECRET"']
    return NEXT_LINE.join(arguments)


def chat_request(variables: Mapping[str, str], prompt: str, flags: str) -> str:
    body = '\'{"conversationId": "\'' + f'"{NEW_UUID}"' + quote(f'", "message": {json.dumps(prompt)}}}')
    headers = ['-H "Authorization: Bearer $TOKEN"', "-H 'Content-Type: application/json'"]
    return NEXT_LINE.join([f"curl {flags} -N {quote(variables['endpoint'])}", *headers, f"--data-raw {body}"])


FORMS = CurlForms("CLIENT_ID and CLIENT_SECRET", chat_request, "^event: ?done", token_request)
