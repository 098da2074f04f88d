"""The settings, as OpenAI's and Azure's SDKs and the tools built on them name them, and as curl uses them."""

import json
import re
import shlex
from collections.abc import Collection, Mapping
from urllib.parse import quote, unquote

from probes.core.errors import Invalid
from probes.core.targets.target import CurlForms
from probes.core.wire.replay import NEXT_LINE

_PREFIXES = ("OPENAI_", "AZURE_OPENAI_", "LLM_", "VLLM_", "LITELLM_")
_CHAT_PATH = "/chat/completions"
_URL = re.compile(r"(?P<origin>https?://[^/?]*+)(?P<path>[^?]*+)(?P<query>.*)", re.IGNORECASE | re.DOTALL)
_DEPLOYMENT = re.compile(r"/openai/deployments/([^/]++)")
_AZURE_HOSTS = (".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com")


def _prefixed(*names: str) -> tuple[str, ...]:
    return tuple(prefix + name for prefix in _PREFIXES for name in names)


USUAL_NAMES = {
    "endpoint": ("CHAT_URL", "CHAT_COMPLETIONS_URL", "LLM_ENDPOINT"),
    "model": (
        "MODEL_NAME",
        "MODEL_ID",
        "CHAT_MODEL",
        *_prefixed("MODEL", "MODEL_NAME", "MODEL_ID", "CHAT_MODEL", "API_MODEL"),
    ),
    "system_prompt": ("SYSTEM_MESSAGE", *_prefixed("SYSTEM_PROMPT")),
    "api_key": ("AZURE_API_KEY", *_prefixed("API_KEY", "KEY", "TOKEN")),
    # The rest are parts.
    "base_url": ("API_BASE", *_prefixed("BASE_URL", "API_BASE", "API_BASE_URL", "API_URL", "URL")),
    "some_url": ("BASE_URL", "API_BASE_URL", "API_URL", "URL"),  # which may be another service's
    "azure_endpoint": ("AZURE_OPENAI_ENDPOINT", "AZURE_ENDPOINT", "AZURE_API_BASE"),
    "deployment": (
        *("DEPLOYMENT_NAME", "DEPLOYMENT_ID", "AZURE_DEPLOYMENT", "AZURE_DEPLOYMENT_NAME"),
        *_prefixed("DEPLOYMENT", "DEPLOYMENT_NAME", "DEPLOYMENT_ID", "CHAT_DEPLOYMENT", "CHAT_DEPLOYMENT_NAME"),
    ),
    "api_version": ("API_VERSION", "AZURE_API_VERSION", *_prefixed("API_VERSION")),
    "api_type": ("OPENAI_API_TYPE",),
}


def join_parts(imported: Mapping[str, str], keys: Collection[str]) -> dict[str, str]:
    """Make the endpoint as the SDKs would, and choose the header that it wants the key in."""
    values = dict(imported)
    if "azure_endpoint" in values and values.get("base_url", values["azure_endpoint"]) != values["azure_endpoint"]:
        raise Invalid({"vars.endpoint": "The file gives both an Azure endpoint and a base URL. Remove one."})
    for source in ("endpoint", "azure_endpoint", "base_url", "some_url"):
        if url := _URL.fullmatch(values.get(source, "").strip()):
            break
    else:
        if "base_url" in values:  # so that it is refused as any other malformed URL is
            values.setdefault("endpoint", values.pop("base_url"))
        return values
    del values[source]
    origin, path, query = url["origin"], url["path"], url["query"]
    if values.get("endpoint", "").startswith("/"):
        path = path.rstrip("/") + values.pop("endpoint")
        source = "endpoint"

    said_azure = values.pop("api_type", "").lower() == "azure" or source == "azure_endpoint"
    azure = said_azure or origin.lower().endswith(_AZURE_HOSTS) or bool(_DEPLOYMENT.search(path))
    if azure:
        path, query = _on_azure(path, query, values)
    if source != "endpoint" and not path.rstrip("/").endswith(("/v1", _CHAT_PATH)):  # the script completes /v1
        path = path.rstrip("/") + _CHAT_PATH
    values["endpoint"] = origin + path + query

    if azure:
        values.setdefault("key_header", "api-key")
    elif "api_key" in values and "key_header" in keys:  # the header of the endpoint before must not stay
        values.setdefault("key_header", "Authorization")
    return values


def _on_azure(path: str, query: str, values: dict[str, str]) -> tuple[str, str]:
    """Azure knows a model by its deployment's name: in the URL with an API version, or in the body under /v1."""
    if deployment := values.pop("deployment", "").strip():
        values["model"] = deployment
    if path.rstrip("/") in ("", "/openai"):
        if values.get("model") and "api_version" in values:
            path = f"/openai/deployments/{quote(values['model'].strip(), safe='', errors='replace')}{_CHAT_PATH}"
        else:
            path = "/openai/v1"
    if in_url := _DEPLOYMENT.search(path):
        values.setdefault("model", unquote(in_url[1]))
        if not query and "api_version" in values:
            query = f"?api-version={quote(values.pop('api_version').strip(), errors='replace')}"
    return path, query


def _chat_request(variables: Mapping[str, str], prompt: str, flags: str) -> str:
    """Write the same request that `script.py` makes."""
    turns = [("system", variables.get("system_prompt")), ("user", prompt)]
    messages = [{"role": role, "content": content} for role, content in turns if content]
    body: dict[str, object] = {"model": variables["model"], "messages": messages, "stream": True}
    if variables.get("stream_options") != "omit":
        body["stream_options"] = {"include_usage": True}
    return NEXT_LINE.join(
        [
            f"curl {flags} -N {shlex.quote(_chat_url(variables['endpoint']))}",
            "${API_KEY:+-H " + _key_header(variables.get("key_header", "")) + "}",
            "-H 'Content-Type: application/json'",
            f"--data-raw {shlex.quote(json.dumps(body))}",
        ]
    )


def _chat_url(endpoint: str) -> str:
    path, mark, query = endpoint.partition("?")
    path = path.rstrip("/")
    if path.endswith("/v1") or path.rpartition("/")[0].endswith("/openai/deployments"):
        path += _CHAT_PATH
    return path + mark + query


def _key_header(name: str) -> str:
    name = name.strip(" :")
    if name.lower() in ("", "authorization"):
        return '"Authorization: Bearer $API_KEY"'
    return shlex.quote(f"{name}: ") + '"$API_KEY"'


FORMS = CurlForms(_chat_request, '^data: ?[[]DONE|"finish_reason" *: *"(stop|length)')
