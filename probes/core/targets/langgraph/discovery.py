"""Recognising a LangGraph server at an address or in a capture."""

import json
import re
from typing import Any

from probes.core.capture.formats.captured import Capture
from probes.core.reader.values import at, json_object, objects_at, text_at
from probes.core.targets.site import Found, Site, signed_in_as

KEY_HEADER = "X-Api-Key"
_RUN = re.compile(r"(.+?)(?:/threads/[^/]+)?/runs(?:/stream|/wait)?/?")


def discover(site: Site) -> Found | None:
    base = run[1] if (run := _RUN.fullmatch(site.address)) else site.address.removesuffix("/docs")
    key = site.given.get("api_key")
    # LangSmith's deployments take a key of their own, and a server with its own sign-in takes a bearer token.
    ways = {KEY_HEADER: key, "Authorization": f"Bearer {key}"} if key else {KEY_HEADER: ""}
    if at(site.get(f"{base}/info", {KEY_HEADER: key} if key else {}).fields, "flags", "assistants") is None:
        return None
    for name, value in ways.items():
        answer = site.post(f"{base}/assistants/search", {"limit": 100}, {name: value} if value else {})
        if not answer.wants_sign_in:
            found = {"endpoint": base} | ({} if name == KEY_HEADER else {"key_header": name})
            if assistants := tuple(sorted(filter(None, map(_name_of, objects_at(answer.json))), key=len)):
                return Found(found, choices={"assistant": assistants})
            return Found(found, needs=() if site.given.get("assistant") else ("assistant",))
    return Found({"endpoint": base}, needs=("api_key",))


def from_capture(capture: Capture) -> Found | None:
    for request in reversed(capture.requests):
        body, run = json_object(request.body), _RUN.fullmatch(request.url)
        if run and text_at(body, "assistant_id") and at(body, "input", "messages"):
            more_input = {name: value for name, value in body["input"].items() if name != "messages"}
            options = {"input": more_input, "config": body.get("config"), "context": body.get("context")}
            options = {name: value for name, value in options.items() if value}
            found = {"endpoint": run[1], "assistant": body["assistant_id"]}
            return signed_in_as(request, found | ({"run_options": json.dumps(options)} if options else {}))
    return None


def _name_of(assistant: dict[str, Any]) -> str:
    """The server makes an assistant for each graph, which also goes by the graph's name."""
    return text_at(assistant, "graph_id" if at(assistant, "metadata", "created_by") == "system" else "assistant_id")
