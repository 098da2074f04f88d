"""Recognising a Streamlit app at an address or in a capture."""

import re

from probes.core.capture.formats.captured import Capture
from probes.core.targets.site import Found, Site, key_in

_LOGIN = "If the app shows a login form, set the secret password, and the var username if it asks for one."


def discover(site: Site) -> Found | None:
    """The address may be that of one of the app's pages."""
    address = site.address.partition("/_stcore")[0].rstrip("/")
    for base, _, page in ((address, "", ""), address.rpartition("/")):
        if "allowedOrigins" in site.get(f"{base}/_stcore/host-config").fields:
            return Found({"endpoint": base} | ({"page": page} if page else {}), notes=(_LOGIN,))
    return None


def from_capture(capture: Capture) -> Found | None:
    """A page asks for its own path first, so the socket has the last word on where the app is."""
    own = [request for request in capture.requests if "/_stcore/" in request.url]
    if not own:
        return None
    request = max(reversed(own), key=lambda it: "/_stcore/stream" in it.url)
    base, (variables, secrets) = request.http_url.partition("/_stcore/")[0], key_in(request)
    if re.fullmatch("_streamlit_xsrf=[^;]*", secrets.get("api_key", "")):  # every visitor gets that one
        variables, secrets = {}, {}
    shown = next(filter(None, (it.header("Referer") for it in reversed(own))), "").partition("?")[0]
    page = shown.removeprefix(base).strip("/") if shown.startswith(base + "/") else ""
    return Found(variables | {"endpoint": base} | ({"page": page} if page else {}), secrets, notes=(_LOGIN,))
