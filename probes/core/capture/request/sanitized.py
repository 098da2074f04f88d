"""Noticing from what its requests do that a HAR was exported without its cookies and Authorization headers."""

import re
from collections.abc import Collection

from probes.core.capture.formats.captured import Capture, Request
from probes.core.capture.request import signs, supplies

_PASSWORD = re.compile(r'passw(?:or)?d(?:"\s*:|=)', re.IGNORECASE)
_CSRF = re.compile(r"csrf|xsrf", re.IGNORECASE)
_SHORTEST_TOKEN = 16


def notes(capture: Capture, chat: int, followed: Collection[int]) -> tuple[str, ...]:
    """`chat` and `followed` are indexes of requests: the chat's, and those whose answers the script can use."""
    is_said = any("sanitized" in note for note in capture.notes)
    if is_said or not capture.format.startswith("HAR") or any(map(_has_sensitive_header, capture.requests)):
        return ()
    if not (sign := _sign(capture.requests, chat, followed)):
        return ()
    return (
        f"The HAR seems to be sanitized: it has no cookie and no Authorization header, though {sign}. Without them "
        'the chat request may be refused. Export the HAR "with sensitive data", or use Copy as cURL.',
    )


def _has_sensitive_header(request: Request) -> bool:
    sets_cookie = request.response and request.response.header("set-cookie")
    return bool(request.header("authorization") or request.header("cookie") or sets_cookie)


def _sign(requests: tuple[Request, ...], chat: int, followed: Collection[int]) -> str:
    unused = [request for index, request in enumerate(requests[:chat]) if index not in followed]
    if any(_PASSWORD.search(request.body) for request in unused):
        return "it shows a sign-in"
    if any(_CSRF.search(name) for name, _ in requests[chat].headers):
        return "the chat request has a CSRF token, which goes with a cookie"
    site = requests[chat].url.split("/")[:3]
    tokens = [token for request in unused if request.url.split("/")[:3] == site for token in _tokens(request)]
    if tokens and not any(supplies.was_sent(token, requests[chat]) for token in tokens[:50]):
        return "the page was given a key or token"
    return ""


def _tokens(request: Request) -> list[str]:
    if (response := request.response) is None:
        return []
    content_type = response.header("content-type").lower()
    if "html" in content_type:
        return signs.CREDENTIAL.findall(response.body)
    leaves = supplies.leaves(response) if "json" in content_type else ()
    named = [str(leaf) for path, leaf in leaves if signs.names_a_credential(str(path[-1]))]
    return [text for text in named if len(text) >= _SHORTEST_TOKEN]
