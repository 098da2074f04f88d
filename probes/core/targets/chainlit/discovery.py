"""Recognising a Chainlit app at an address or in a capture."""

import re
from typing import Any
from urllib.parse import unquote, urlencode

from probes.core.capture.formats import captured
from probes.core.capture.formats.captured import Capture, Request
from probes.core.reader.values import json_object, objects_at, text_at
from probes.core.targets.site import Found, Site

_PAGE = re.compile(r"/(login|thread/[\w-]+)$")
_SOCKET_PATH = "/ws/socket.io"
_SETTINGS = re.compile(r"/project/(settings|translations)\?language=")
_SIGN_IN_COOKIE = re.compile(r"access_token(_\d+)?=")
_SIGN_INS = {"passwordAuth": ("username", "password"), "headerAuth": ("api_key",), "requireLogin": ("cookie",)}
_COOKIE_EXPIRES = "The captured cookie will expire. If the app has a password, set username and password instead."


def discover(site: Site) -> Found | None:
    base = _PAGE.sub("", site.address.rstrip("/"))
    ways = site.get(f"{base}/auth/config", {}).fields
    if not ways.keys() >= {"requireLogin", "passwordAuth", "headerAuth"}:
        return None
    needs = _secrets_for(ways)
    if not all(map(site.given.get, needs)):
        return Found({"endpoint": base}, needs=needs)
    cookie = _cookie(site, base, needs)
    settings = site.get(f"{base}/project/settings", {"Cookie": cookie} if cookie else {})
    if settings.wants_sign_in:
        return Found({"endpoint": base}, needs=needs)
    profiles = sorted(objects_at(settings.fields, "chatProfiles"), key=lambda profile: not profile.get("default"))
    names = tuple(text_at(profile, "name") for profile in profiles)
    return Found({"endpoint": base}, choices={"chat_profile": names} if names else {})


def _cookie(site: Site, base: str, needs: tuple[str, ...]) -> str:
    if "password" in needs:
        form = urlencode({name: site.given[name] for name in needs})
        answer = site.post(f"{base}/login", form, {"Content-Type": captured.FORM})
    elif "api_key" in needs:
        answer = site.post(f"{base}/auth/header", "")
    else:
        return site.given.get("cookie", "")
    return "; ".join(re.findall(r"(?:^|, )([\w-]+=[^;,]+)", answer.headers.get("set-cookie", "")))


def from_capture(capture: Capture) -> Found | None:
    base = next(filter(None, map(_base_of, capture.requests)), "")
    if not base:
        return None
    own = [request for request in capture.requests if request.http_url.startswith(f"{base}/")]
    openings = (json_object(line[2:]) for it in own for line in it.body.split("\n") if line.startswith("40{"))
    profile = [unquote(text_at(opening, "chatProfile")) for opening in openings][-1:]
    variables = {"endpoint": base} | ({"chat_profile": profile[0]} if any(profile) else {})
    for request in reversed(own):
        is_refused = request.response and request.response.status >= 400
        if request.url == f"{base}/login" and not is_refused and (login := _login(request)):
            return Found(variables, login)
    if cookies := [it.header("Cookie") for it in own if _SIGN_IN_COOKIE.search(it.header("Cookie"))]:
        return Found(variables, {"cookie": cookies[-1]}, notes=(_COOKIE_EXPIRES,))
    answers = [it.response.body for it in own if it.response and it.url == f"{base}/auth/config"]
    return Found(variables, needs=_secrets_for(json_object(answers[-1])) if answers else ())


def _secrets_for(ways: dict[str, Any]) -> tuple[str, ...]:
    """`ways` is the app's answer at /auth/config."""
    return next((secrets for way, secrets in _SIGN_INS.items() if ways.get(way)), ())


def _base_of(request: Request) -> str:
    """Other apps have a Socket.IO at this path too, so one of its messages must be Chainlit's own."""
    url = request.http_url
    if _SOCKET_PATH in url and ('"client_message"' in request.body or '"clientType"' in request.body):
        return url.partition(_SOCKET_PATH)[0]
    return url[: found.start()] if (found := _SETTINGS.search(url)) else ""


def _login(request: Request) -> dict[str, str]:
    form = request.form
    return {name: form[name] for name in ("username", "password")} if form.keys() >= {"username", "password"} else {}
