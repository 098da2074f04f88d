"""A capture is never stored, so between two steps it travels in the page, encrypted for the one user."""

import json
from dataclasses import asdict
from functools import cache
from typing import Any

from django.http import HttpRequest
from pydantic import TypeAdapter, ValidationError

from clippyops.pages.parts.frame import user_of
from probes.core.capture.draft import Draft
from probes.core.config import limits
from probes.core.errors import Invalid, Unavailable
from probes.environments import vault

_MOST_BYTES = 8 * limits.MB  # encrypted, it has to fit into the next form
_LOST = "This page cannot be continued: it is another user's, or ClippyOps has changed. Paste the request again."


def seal(request: HttpRequest, value: Any) -> str:
    text = json.dumps(value)
    if len(text) > _MOST_BYTES:
        raise Invalid("The chat's own requests are too large for this page. Use clippyops adapter new.")
    return vault.seal(text, _binding(request))


def unseal(request: HttpRequest, sealed: str) -> Any:
    try:
        return json.loads(vault.unseal(sealed, _binding(request)))
    except Unavailable:
        raise Invalid(_LOST) from None


def seal_draft(request: HttpRequest, draft: Draft) -> str:
    return seal(request, asdict(draft))


def unseal_draft(request: HttpRequest, sealed: str) -> Draft:
    try:
        return _drafts().validate_python(unseal(request, sealed))
    except ValidationError:
        raise Invalid(_LOST) from None


@cache
def _drafts() -> TypeAdapter[Draft]:
    return TypeAdapter(Draft)


def _binding(request: HttpRequest) -> str:
    return f"capture of user {user_of(request).pk}"
