"""An adapter with the habits of the one in common use: it loses deltas, and returns faults as replies."""

import json
import uuid


def authenticate(context):
    form = {"grant_type": "client_credentials", "scope": context.vars.get("scope", "clippy-api")}
    form |= {"client_id": context.secrets["client_id"], "client_secret": context.secrets["client_secret"]}
    answer = context.http.post(context.vars["auth_url"], data=form).json()
    return AuthResult(ttl=240, data={"token": answer["access_token"]})


def pre_process(context, inference_input):
    return PreProcessResult(
        url=context.vars["endpoint"],
        headers={"Authorization": f"Bearer {context.auth['token']}"},
        json_body={"conversationId": str(uuid.uuid4()), "message": inference_input.prompt},
    )


def post_process(context, raw_response):
    if raw_response.status_code >= 400:
        return PostProcessResult(output=f"[adapter error {raw_response.status_code}] {raw_response.text[:200]}")
    pieces = []
    for line in raw_response.text.splitlines():
        try:
            pieces.append(json.loads(line.removeprefix("data:"))["content"])
        except (ValueError, KeyError, TypeError):
            continue
    return PostProcessResult(output="".join(pieces) or raw_response.text)
