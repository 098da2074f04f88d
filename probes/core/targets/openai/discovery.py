"""Recognising an OpenAI-compatible server, Ollama among them, at an address or in a capture."""

import re
from typing import Any

from probes.core.capture.formats.captured import Capture
from probes.core.reader.values import parse_json
from probes.core.targets.site import Answer, Found, Site

_CHAT_PATH = "/chat/completions"
# Ollama serves this API too, beside its own routes.
_ROUTE = re.compile(r"/(?:chat/completions|models|api/(?:chat|generate|tags))$")
_OWN_FIELDS = {"model", "messages", "stream", "stream_options"}
_OWN_HEADERS = {"content-type", "content-length", "accept", "accept-encoding", "user-agent", "host"}


def discover(site: Site) -> Found | None:
    address, mark, query = site.url.partition("?")
    base = _ROUTE.sub("", address)
    for root in (base,) if base.endswith("/v1") else (f"{base}/v1", base):
        answer, endpoint = site.get(f"{root}/models"), {"endpoint": root + _CHAT_PATH + mark + query}
        if "data" in answer.fields and (answer.fields.get("object") == "list" or _models(answer)):
            if models := _models(answer):
                return Found(endpoint, choices={"model": models})
            return Found(endpoint, needs=() if site.given.get("model") else ("model",))
    return None


def from_capture(capture: Capture) -> Found | None:
    """Only a request that the script would send alike: any other field or header may change the reply."""
    for request in capture.requests:
        body, key = _object(request.body), request.header("Authorization")
        others = {name.lower() for name, _ in request.headers} - _OWN_HEADERS - {"authorization"}
        if not request.url.endswith("/v1" + _CHAT_PATH) or others or set(body) - _OWN_FIELDS:
            continue
        match body:
            case {"model": str(model), "messages": [{"role": "user"}], "stream": True} if key[:7] in ("", "Bearer "):
                return Found({"endpoint": request.url, "model": model}, {"api_key": key[7:]} if key else {})
    return None


def _models(answer: Answer) -> tuple[str, ...]:
    listed = answer.fields["data"] if isinstance(answer.fields["data"], list) else []
    return tuple(it["id"] for it in listed if isinstance(it, dict) and isinstance(it.get("id"), str))


def _object(text: str) -> dict[str, Any]:
    return found if isinstance(found := parse_json(text), dict) else {}
