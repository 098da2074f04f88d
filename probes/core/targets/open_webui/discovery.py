"""Recognising Open WebUI at an address, or in a capture of its page."""

import re
from dataclasses import replace
from typing import Any

from probes.core.capture.formats.captured import Capture, Request
from probes.core.reader.values import at, json_object, objects_at, text_at
from probes.core.targets.site import Found, Site

_CHAT_PATH, _SIGN_IN_PATH = "/api/chat/completions", "/api/v1/auths/signin"
_LOGIN = ("email", "password")
_INNER_PAGE = re.compile(r"/(?:c/[^/]+|auth|api(?:/v1)?(?:/chat/completions)?)$")
_OF_ITS_PAGE = {"model_item", "background_tasks"}
_TOKEN_COOKIE = re.compile(r"(?:^|; *)token=([^;]+)")
_TOKEN_ENDS = "The captured token will expire. For a lasting sign-in, set api_key to an API key of Open WebUI."


def discover(site: Site) -> Found | None:
    base = _INNER_PAGE.sub("", site.address.rstrip("/"))
    config = site.get(f"{base}/api/config", headers={}).fields  # which would refuse an API key
    if "default_locale" not in config or not isinstance(has_sign_in := at(config, "features", "auth"), bool):
        return None
    found, token = Found({"endpoint": base}), site.given.get("api_key", "")
    login = {name: site.given.get(name, "") for name in _LOGIN}
    if not token and (all(login.values()) or not has_sign_in):
        session = site.post(base + _SIGN_IN_PATH, login, headers={}).fields
        if not (token := text_at(session, "token")):  # an answer without one asks for a second factor
            return replace(found, needs=("api_key",) if session else _LOGIN)
    if not token:
        return replace(found, needs=_LOGIN if at(config, "features", "enable_login_form") else ("api_key",))
    listed = site.get(f"{base}/api/models", headers={"Authorization": f"Bearer {token}"})
    if listed.wants_sign_in:
        return replace(found, needs=("api_key",))
    # An arena is no model: it hands each prompt to one that it picks at random.
    models = tuple(text_at(it, "id") for it in objects_at(listed.fields, "data") if not it.get("arena"))
    if not models:
        return replace(found, needs=() if site.given.get("model") else ("model",))
    return replace(found, choices={"model": models})


def from_capture(capture: Capture) -> Found | None:
    """The page's own request gives only task ids, so what it chose is carried over to the API's."""
    for request in reversed(capture.requests):
        url, body = request.url.partition("?")[0], json_object(request.body)
        if url.endswith(_CHAT_PATH) and body.keys() & _OF_ITS_PAGE and text_at(body, "model"):
            base = url.removesuffix(_CHAT_PATH)
            secrets = _login_in(capture, base) or _token_in(request)
            notes = [_TOKEN_ENDS] if "api_key" in secrets else []
            if extras := ", ".join(_extras_in(body)):
                notes.append(f"The adapter leaves out these features of the captured chat: {extras}.")
            return Found({"endpoint": base, **_chosen_in(body)}, secrets, notes=tuple(notes))
    return None


def _chosen_in(body: dict[str, Any]) -> dict[str, str]:
    system_prompts = [text_at(it, "content") for it in objects_at(body, "messages") if it.get("role") == "system"]
    chosen = {"model": body["model"], "system_prompt": "".join(system_prompts[:1]) or text_at(body, "params", "system")}
    for name in ("tool_ids", "filter_ids"):
        chosen[name] = ",".join(map(str, ids)) if isinstance(ids := body.get(name), list) else ""
    return {name: value for name, value in chosen.items() if value}


def _extras_in(body: dict[str, Any]) -> list[str]:
    features = body["features"] if isinstance(body.get("features"), dict) else {}
    return [name for name, is_on in (features | {"files": body.get("files")}).items() if is_on]


def _login_in(capture: Capture, base: str) -> dict[str, str]:
    """Only one that was enough: not a mistyped one, nor one that a second factor followed."""
    for request in reversed(capture.requests):
        if request.url == base + _SIGN_IN_PATH and request.response and "token" in json_object(request.response.body):
            login = {name: text_at(json_object(request.body), name) for name in _LOGIN}
            return login if all(login.values()) else {}
    return {}


def _token_in(request: Request) -> dict[str, str]:
    scheme, _, token = request.header("Authorization").partition(" ")
    if scheme.lower() == "bearer" and token:
        return {"api_key": token}
    return {"api_key": cookie[1]} if (cookie := _TOKEN_COOKIE.search(request.header("Cookie"))) else {}
