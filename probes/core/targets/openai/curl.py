"""A chat completion as a curl command."""

import json
from collections.abc import Mapping
from shlex import quote

from probes.core.targets.target import NEXT_LINE, CurlForms


def chat_request(variables: Mapping[str, str], prompt: str, flags: str) -> str:
    url = variables["endpoint"].rstrip("/")
    if url.endswith("/v1"):
        url += "/chat/completions"
    turns = [("system", variables.get("system_prompt")), ("user", prompt)]
    messages = [{"role": role, "content": content} for role, content in turns if content]
    body = quote(json.dumps({"model": variables["model"], "messages": messages, "stream": True}))
    headers = ['${API_KEY:+-H "Authorization: Bearer $API_KEY"}', "-H 'Content-Type: application/json'"]
    return NEXT_LINE.join([f"curl {flags} -N {quote(url)}", *headers, f"--data-raw {body}"])


FORMS = CurlForms(
    "API_KEY, if the endpoint needs one", chat_request, '^data: ?[[]DONE|"finish_reason" *: *"(stop|length)'
)
