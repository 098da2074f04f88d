"""A capture is never stored, so between two steps it travels in the page, encrypted for the one user."""

import json
from dataclasses import asdict
from functools import cache
from typing import Any, TypeVar, cast

from django.http import HttpRequest
from pydantic import TypeAdapter, ValidationError

from clippyops.pages.parts.frame import user_of
from probes.core.capture.draft import Draft
from probes.core.capture.known_app import KnownApp
from probes.core.config import limits
from probes.core.errors import Invalid, Unavailable
from probes.environments import vault

_MOST_BYTES = 8 * limits.MB  # encrypted, it has to fit into the next form
_LOST = "This page cannot be continued: it is another user's, or ClippyOps has changed. Start again."
_Sealed = TypeVar("_Sealed", Draft, KnownApp)


def seal(request: HttpRequest, draft: Draft | KnownApp) -> str:
    text = json.dumps(asdict(draft))
    if len(text) > _MOST_BYTES:
        raise Invalid("The chat's own requests are too large for this page. Use clippyops adapter new.")
    return vault.seal(text, _binding(request))


def unseal(request: HttpRequest, kind: type[_Sealed]) -> _Sealed:
    try:
        text = vault.unseal(request.POST.get("draft", ""), _binding(request))
        return cast(_Sealed, _readers()[kind].validate_python(json.loads(text)))
    except (Unavailable, ValidationError):
        raise Invalid(_LOST) from None


@cache
def _readers() -> dict[type, TypeAdapter[Any]]:
    return {Draft: TypeAdapter(Draft), KnownApp: TypeAdapter(KnownApp)}


def _binding(request: HttpRequest) -> str:
    return f"capture of user {user_of(request).pk}"
