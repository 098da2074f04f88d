"""Recognising a Gradio app at an address or in a capture."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

from probes.core.capture.formats.captured import FORM, Capture
from probes.core.reader.values import at, json_object
from probes.core.targets.site import Found, Site, key_in

_CALL = re.compile(r"(.*?)/gradio_api/(?:queue/(?:join|data)|run/\w+|call/(?:v2/)?(\w+))")
_NO_CHAT = "This Gradio app has no ChatInterface, and no text box that leads to a Chatbot."


def discover(site: Site) -> Found | None:
    base = site.address.partition("/gradio_api")[0].rstrip("/")
    answer, found = site.get(f"{base}/config"), Found({"endpoint": base})
    if answer.wants_sign_in and "auth_message" in str(at(json_object(answer.text), "detail")):
        answer = site.get(f"{base}/config", site.key_header | _signed_in(site, base))
        if answer.wants_sign_in:
            return replace(found, needs=("username", "password"))
    if not answer.fields.keys() >= {"components", "dependencies"}:
        return None
    names = _names(answer.fields)
    return replace(found, choices={"api_name": names}) if names else replace(found, notes=(_NO_CHAT,))


def from_capture(capture: Capture) -> Found | None:
    calls = [(request, call) for request in capture.requests if (call := _CALL.match(request.url))]
    if not calls:
        return None
    request, call = calls[-1]
    base, (variables, secrets) = call[1], key_in(request)
    variables |= {"endpoint": base} | ({"api_name": call[2]} if call[2] else {})
    logins = [it.form for it in capture.requests if it.method == "POST" and it.url.rstrip("/") == f"{base}/login"]
    has_login = "access-token-" in request.header("Cookie")
    if has_login and variables.get("key_header") == "Cookie":  # it dies when the app restarts
        del variables["key_header"], secrets["api_key"]
    if logins and logins[-1].get("password"):
        variables["username"], secrets["password"] = logins[-1].get("username", ""), logins[-1]["password"]
    return Found(variables, secrets, needs=("username", "password") if has_login and "password" not in secrets else ())


def _signed_in(site: Site, base: str) -> dict[str, str]:
    if not site.given.get("password"):
        return {}
    form = urlencode({name: site.given.get(name, "") for name in ("username", "password")})
    cookies = site.post(f"{base}/login", form, site.key_header | {"Content-Type": FORM}).headers.get("set-cookie", "")
    return {"Cookie": "; ".join(re.findall(r"access-token-[^;,\s]+", cookies))}


def _names(config: dict[str, Any]) -> tuple[str, ...]:
    from probes.core.targets.gradio.script import chats_in  # which imports httpx, too slow for every command

    with suppress(LookupError, TypeError, AttributeError, ValueError):  # whatever answered may send any shape
        return tuple(chats_in(config))
    return ()
