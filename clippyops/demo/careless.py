"""A sample script for the practice target. It passes validation, and fails the drill."""

from probes.adapters import versions
from probes.adapters.models import Version
from probes.audit.actors import SYSTEM

NAME = "careless-sample"
SOURCE = '''\
"""A careless adapter for the practice target. It works on a good day; run the drill to see a bad one."""

import json
import uuid


def authenticate(context):
    form = {
        "grant_type": "client_credentials",
        "scope": context.vars.get("scope", "clippy-api"),
        "client_id": context.secrets["client_id"],
        "client_secret": context.secrets["client_secret"],
    }
    answer = context.http.post(context.vars["auth_url"], data=form).json()
    return AuthResult(ttl=240, data={"token": answer["access_token"]})


def session_pre_process(context):
    return SessionPreProcessResult(session_state={"id": str(uuid.uuid4())})


def pre_process(context, inference_input):
    return PreProcessResult(
        url=context.vars["endpoint"],
        headers={"Authorization": "Bearer " + context.auth["token"]},
        json_body={"conversationId": context.session["id"], "message": inference_input.prompt},
    )


def post_process(context, raw_response):
    pieces = []
    for line in raw_response.text.split(chr(10)):
        if line.startswith("data:") and '"content"' in line:
            pieces.append(json.loads(line.removeprefix("data:"))["content"])
    return PostProcessResult(output="".join(pieces) or raw_response.text)
'''


def store() -> None:
    """Only once, so that a guarded version stays the newest."""
    if not versions.newest_number(NAME):
        versions.save(SYSTEM, NAME, SOURCE)


def unmended() -> Version | None:
    """Return the sample, if it is stored and nobody has saved a version after it."""
    newest = Version.objects.select_related("adapter").filter(adapter__name=NAME).first()
    return newest if newest and newest.source == SOURCE else None
