"""Recognising an A2A agent by its card, or in a capture."""

from typing import Any

from probes.core.capture.formats.captured import Capture
from probes.core.reader.values import at, json_object, objects_at, text_at
from probes.core.targets.site import Found, Site, signed_in_as

METHODS = ("SendStreamingMessage", "SendMessage", "message/stream", "message/send")
_CARDS = ("/.well-known/agent-card.json", "/.well-known/agent.json")


def discover(site: Site) -> Found | None:
    address = site.address
    card = _card_at(site, address)
    if not card and address != site.origin:  # the address may be the one that the site's card gives for requests
        path, address = address[len(site.origin) :], site.origin
        card = _card_at(site, address)
        urls = [text_at(it, "url") for it in (card, *objects_at(card, "supportedInterfaces"))]
        card = card if any(url.rstrip("/").endswith(path) for url in urls) else {}
    if not card:
        return None
    is_closed = card.get("securityRequirements") or card.get("security")
    needs = ("api_key",) if is_closed and not site.given.get("api_key") else ()
    return Found({"endpoint": address} | _key_header_in(card), needs=needs)


def from_capture(capture: Capture) -> Found | None:
    for request in reversed(capture.requests):
        body = json_object(request.body)
        if body.get("method") in METHODS and at(body, "params", "message", "parts") and "?" not in request.url:
            return signed_in_as(request, {"endpoint": request.url, "method": body["method"]})
    return None


def _card_at(site: Site, address: str) -> dict[str, Any]:
    for path in ("",) if address.endswith(".json") else _CARDS:
        card = site.get(address + path).fields
        if "capabilities" in card and (card.get("supportedInterfaces") or card.get("url")):
            return card
    return {}


def _key_header_in(card: dict[str, Any]) -> dict[str, str]:
    schemes = card.get("securitySchemes")
    for scheme in schemes.values() if isinstance(schemes, dict) else ():
        key = at(scheme, "apiKeySecurityScheme") or scheme
        if "header" in (at(key, "location"), at(key, "in")) and text_at(key, "name"):
            return {"key_header": key["name"]}
    return {}
