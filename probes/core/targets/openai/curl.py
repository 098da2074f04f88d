"""A chat completion as a curl command: the same request that `script.py` makes."""

import json
from collections.abc import Mapping
from shlex import quote

from probes.core.targets.target import CurlForms
from probes.core.wire.replay import NEXT_LINE


def chat_request(variables: Mapping[str, str], prompt: str, flags: str) -> str:
    turns = [("system", variables.get("system_prompt")), ("user", prompt)]
    messages = [{"role": role, "content": content} for role, content in turns if content]
    body: dict[str, object] = {"model": variables["model"], "messages": messages, "stream": True}
    if variables.get("stream_options") != "omit":
        body["stream_options"] = {"include_usage": True}
    return NEXT_LINE.join(
        [
            f"curl {flags} -N {quote(_chat_url(variables['endpoint']))}",
            "${API_KEY:+-H " + _key_header(variables.get("key_header", "")) + "}",
            "-H 'Content-Type: application/json'",
            f"--data-raw {quote(json.dumps(body))}",
        ]
    )


def _chat_url(endpoint: str) -> str:
    path, mark, query = endpoint.partition("?")
    path = path.rstrip("/")
    if path.endswith("/v1") or path.rpartition("/")[0].endswith("/openai/deployments"):
        path += "/chat/completions"
    return path + mark + query


def _key_header(name: str) -> str:
    name = name.strip(" :")
    if name.lower() in ("", "authorization"):
        return '"Authorization: Bearer $API_KEY"'
    return quote(f"{name}: ") + '"$API_KEY"'


FORMS = CurlForms(
    "API_KEY, if the endpoint needs one", chat_request, '^data: ?[[]DONE|"finish_reason" *: *"(stop|length)'
)
