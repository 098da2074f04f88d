"""Custom target adapter for an OpenAI-compatible chat endpoint, such as vLLM, Azure OpenAI or a LiteLLM proxy.

Vars: endpoint, model, system_prompt, key_header, stream_options (send or omit), cut_reply (signal or keep),
quiet_tools, not_replies.
Secret: api_key.
"""

from typing import Any

from probes.core import reader


def pre_process(context: Any, inference_input: Any) -> Any:
    system_prompt = context.vars.get("system_prompt", "")
    messages = [{"role": "system", "content": system_prompt}] if system_prompt else []
    messages += [{"role": turn.role, "content": turn.content} for turn in inference_input.previous_messages or ()]
    messages.append({"role": "user", "content": inference_input.prompt})
    url = chat_url(reader.url_in(context, "endpoint"))
    body = {"model": context.vars["model"], "messages": messages, "stream": True}
    if context.vars.get("stream_options", "send").strip().lower() != "omit":
        body["stream_options"] = {"include_usage": True}
    return PreProcessResult(url=url, headers=key_header(context), json_body=body)


def chat_url(endpoint: str) -> str:
    """Complete a base URL, which ends in /v1 or in an Azure deployment's name, and keep its query."""
    path, mark, query = endpoint.strip().partition("?")
    path = path.rstrip("/")
    if path.endswith("/v1") or path.rpartition("/")[0].endswith("/openai/deployments"):
        path += "/chat/completions"
    return path + mark + query


def key_header(context: Any) -> dict[str, str]:
    name = context.vars.get("key_header", "Authorization").strip(" :") or "Authorization"
    key = context.secrets.get("api_key", "")
    if not key:
        return {}
    return {name: "Bearer " + key if name.lower() == "authorization" else key}


def post_process(context: Any, raw_response: Any) -> Any:
    return PostProcessResult(output=reader.output(context, raw_response, REPLY))


REPLY = {"dialect": "openai", "strict": True}
