"""Recognising an OpenAI-compatible server, Ollama among them, at an address or in a capture."""

import re

from probes.core.capture.formats.captured import Capture
from probes.core.reader.values import json_object, objects_at
from probes.core.targets.site import Found, Site

_CHAT_PATH = "/chat/completions"
# Ollama serves this API too, beside its own routes.
_ROUTE = re.compile(r"/(?:chat/completions|models|api/(?:chat|generate|tags))$")
_OWN_FIELDS = {"model", "messages", "stream", "stream_options"}
_OWN_HEADERS = {"content-type", "content-length", "accept", "accept-encoding", "user-agent", "host"}


def discover(site: Site) -> Found | None:
    address, mark, query = site.url.partition("?")
    base = _ROUTE.sub("", address)
    for root in (base,) if base.endswith("/v1") else (f"{base}/v1", base):
        listing, endpoint = site.get(f"{root}/models").fields, {"endpoint": root + _CHAT_PATH + mark + query}
        if models := tuple(it["id"] for it in objects_at(listing, "data") if isinstance(it.get("id"), str)):
            return Found(endpoint, choices={"model": models})
        if "data" in listing and listing.get("object") == "list":
            return Found(endpoint, needs=() if site.given.get("model") else ("model",))
    return None


def from_capture(capture: Capture) -> Found | None:
    """Only a request that the script would send alike: any other field or header may change the reply."""
    for request in capture.requests:
        body, key = json_object(request.body), request.header("Authorization")
        others = {name.lower() for name, _ in request.headers} - _OWN_HEADERS - {"authorization"}
        if not request.url.endswith("/v1" + _CHAT_PATH) or others or set(body) - _OWN_FIELDS:
            continue
        match body:
            case {"model": str(model), "messages": [{"role": "user"}], "stream": True} if key[:7] in ("", "Bearer "):
                return Found({"endpoint": request.url, "model": model}, {"api_key": key[7:]} if key else {})
    return None
