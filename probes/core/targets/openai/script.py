"""Custom target adapter for an OpenAI-compatible chat endpoint, such as vLLM or a LiteLLM proxy.

Vars: endpoint, model, system_prompt. Secret: api_key.
"""

import json
from typing import Any

# Spelt with chr(): the platform's editor can damage escapes inside strings.
LF, CR, BOM = chr(10), chr(13), chr(0xFEFF)
GUARDRAIL_CODES = ("content_filter", "content_policy_violation", "guardrail_violation")


def pre_process(context: Any, inference_input: Any) -> Any:
    system, key = context.vars.get("system_prompt", ""), context.secrets.get("api_key", "")
    messages = [{"role": "system", "content": system}] if system else []
    messages += [{"role": turn.role, "content": turn.content} for turn in inference_input.previous_messages or ()]
    messages.append({"role": "user", "content": inference_input.prompt})
    url = context.vars["endpoint"].strip().rstrip("/")
    return PreProcessResult(
        url=url + "/chat/completions" if url.endswith("/v1") else url,
        headers={"Authorization": "Bearer " + key} if key else {},
        json_body={
            "model": context.vars["model"],
            "messages": messages,
            "stream": True,
            "stream_options": {"include_usage": True},
        },
    )


def post_process(context: Any, raw_response: Any) -> Any:
    status, whole = raw_response.status_code, raw_response.json_body
    if status // 100 != 2:
        signal(raw_response, whole.get("error", whole) if isinstance(whole, dict) else raw_response.text[:200])

    pieces, error, finish = [], None, None
    for chunk in [whole] if isinstance(whole, dict) else chunks(raw_response.text):
        error = chunk.get("error") or error
        for choice in (chunk.get("choices") or [])[:1]:
            part = choice.get("delta") or choice.get("message") or {}
            pieces.append(part.get("content") or part.get("refusal") or "")
            finish = choice.get("finish_reason") or finish
    if finish == "content_filter":
        raise_content_filtered("the reply was stopped by a content filter")
    # An emoji can arrive as two halves in two chunks; the round trip joins them.
    text = "".join(pieces).encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")
    if not text and (error or not pieces):
        signal(raw_response, error or f"no reply can be read from the response: {raw_response.text[:200]}")
    return PostProcessResult(output=text)


def signal(raw_response: Any, error: Any) -> None:
    fields = error if isinstance(error, dict) else {"message": error}
    status, code = raw_response.status_code, fields.get("code")
    message = f"status {status}: {fields.get('message')}"
    if status == 446 or code in GUARDRAIL_CODES:
        raise_content_filtered(message)
    if 429 in (status, code) and code != "insufficient_quota":
        wait = next((text for name, text in raw_response.headers.items() if name.lower() == "retry-after"), "")
        raise_rate_limited(message, retry_after=int(wait) if wait.isdecimal() else 30)
    if status == 401:
        raise_auth_error(message)
    raise_target_error(message)


def chunks(body: str) -> list[dict[str, Any]]:
    """Return the JSON objects of a stream. Not splitlines(): it also splits on U+2028."""
    found = []
    frames = body.removeprefix(BOM).replace(CR + LF, LF).replace(CR, LF).split(LF + LF)
    for frame in frames[:-1]:
        data = LF.join(line.removeprefix("data:") for line in frame.split(LF) if line.startswith("data:"))
        try:
            found.append(json.loads(data))
        except ValueError:
            continue
    return [chunk for chunk in found if isinstance(chunk, dict)]
