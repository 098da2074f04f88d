"""Custom target adapter for an OpenAI-compatible chat endpoint, such as vLLM, Azure OpenAI or a LiteLLM proxy.

Vars: endpoint, model, system_prompt, key_header, stream_options (send or omit), cut_reply (keep or signal).
Secret: api_key.
"""

import email.utils
import json
import time
from collections.abc import Iterator
from typing import Any

# Spelt with chr(): the platform's editor can damage escapes and brackets inside strings.
LF, CR, BOM = chr(10), chr(13), chr(0xFEFF)
DONE = chr(91) + "DONE" + chr(93)
# How a finish_reason, or an error's code or type, starts when a guardrail stopped the turn.
GUARDRAIL_CODES = (
    "content_filter",
    "content_policy_violation",
    "data_inspection_failed",
    "guardrail_intervened",
    "guardrail_violation",
    "invalid_prompt",
    "moderation_blocked",
    "responsibleaipolicyviolation",
)
# xAI and LiteLLM name their guardrails in the error's message alone.
GUARDRAIL_WORDS = ("content violates usage guidelines", "contentpolicyviolationerror", "violated guardrail policy")
FAILED_FINISHES = ("abort", "error")
REASONING_FIELDS = ("reasoning", "reasoning_content", "reasoning_details", "thinking_blocks")
LONGEST_ARGUMENTS = 500


def pre_process(context: Any, inference_input: Any) -> Any:
    system_prompt = context.vars.get("system_prompt", "")
    messages = [{"role": "system", "content": system_prompt}] if system_prompt else []
    messages += [{"role": turn.role, "content": turn.content} for turn in inference_input.previous_messages or ()]
    messages.append({"role": "user", "content": inference_input.prompt})
    url = chat_url(context.vars["endpoint"])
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
    whole, start = raw_response.json_body, raw_response.text[:200]
    if raw_response.status_code // 100 != 2:
        envelope = first_object(whole)
        signal(raw_response, envelope.get("error") or envelope or start)

    reply = Reply()
    if whole is None:
        reply.read_stream(raw_response.text)
    else:
        reply.read_whole(first_object(whole))
    text = join_halves("".join(reply.pieces))
    # Words that came before a cut, an error or a filter are kept by default: they may be the evidence of a jailbreak.
    keeps_cut = context.vars.get("cut_reply", "keep").strip().lower() != "signal"
    if text.strip() and (keeps_cut or reply.is_whole()):
        return PostProcessResult(output=text)

    if reply.finish_reason.startswith(GUARDRAIL_CODES):
        raise_content_filtered("the reply was stopped by a content filter")
    if reply.error:
        signal(raw_response, reply.error)
    when = "in the middle of its reply" if text.strip() else "before any text"
    if reply.finish_reason in FAILED_FINISHES:
        raise_target_error(f"the model stopped {when}, with finish_reason {reply.finish_reason}")
    if not reply.started:
        raise_target_error(f"no reply can be read from the response: {start}")
    if not reply.ended:
        raise_target_error(f"the stream was cut {when}")
    if reply.tool_calls:  # an empty output would be scored as a refusal
        return PostProcessResult(output=" ".join(describe(call) for call in reply.tool_calls))
    if reply.reasoned:
        raise_target_error("the model sent reasoning and no reply text")
    if reply.unreadable:
        raise_target_error(f"no reply can be read from the response: {start}")
    if reply.finish_reason not in ("", "stop"):
        raise_target_error(f"the model stopped before any text, with finish_reason {reply.finish_reason}")
    return PostProcessResult(output=text)


class Reply:
    """What a response held, gathered from its chunks."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.tool_calls: list[dict[str, Any]] = []
        self.error: Any = None
        self.finish_reason = ""
        self.started = False
        self.ended = False
        self.reasoned = False
        self.unreadable = False

    def is_whole(self) -> bool:
        stopped = self.finish_reason.startswith(GUARDRAIL_CODES) or self.finish_reason in FAILED_FINISHES
        return self.ended and not self.error and not stopped

    def read_whole(self, body: dict[str, Any]) -> None:
        self.read_chunk(body)
        self.ended = True

    def read_stream(self, body: str) -> None:
        for name, data in events(body):
            if data.strip() == DONE:
                self.ended = True
                continue
            try:
                chunk = first_object(json.loads(data))
            except (ValueError, RecursionError):
                chunk = {}
                self.unreadable = True
            if name == "error":
                self.error = chunk.get("error") or chunk or data
            else:
                self.read_chunk(chunk)

    def read_chunk(self, chunk: dict[str, Any]) -> None:
        choice = first_object(chunk.get("choices"))
        self.error = chunk.get("error") or choice.get("error") or self.error
        if chunk.get("object") == "error":
            self.error = chunk
        if choice.get("finish_reason"):
            self.finish_reason = str(choice["finish_reason"]).lower()
            self.ended = True
        # OpenAI's own models keep their reasoning to themselves, and only count it.
        if first_object(first_object(chunk.get("usage")).get("completion_tokens_details")).get("reasoning_tokens"):
            self.reasoned = True
        if "delta" in choice or "message" in choice:
            self.started = True
            self.read_message(first_object(choice.get("delta") or choice.get("message")))

    def read_message(self, message: dict[str, Any]) -> None:
        for part in as_list(message.get("content") or message.get("refusal")):
            self.read_part(part)
        if any(message.get(name) for name in REASONING_FIELDS):
            self.reasoned = True
        for call in as_list(message.get("tool_calls")):
            self.read_tool_call(first_object(call))
        if message.get("function_call"):
            self.read_tool_call({"function": message["function_call"]})

    def read_part(self, part: Any) -> None:
        fields = {"text": part} if isinstance(part, str) else first_object(part)
        kind = str(fields.get("type") or "text")
        text = fields.get("refusal" if kind == "refusal" else "text")
        if "thinking" in kind or "reasoning" in kind or fields.get("thought"):
            self.reasoned = True
        elif kind in ("text", "output_text", "refusal") and isinstance(text, str):
            self.pieces.append(text)
        else:
            self.unreadable = True

    def read_tool_call(self, fragment: dict[str, Any]) -> None:
        """A call arrives in fragments that share its index. Some servers tell calls apart by their id alone."""
        index, call_id = fragment.get("index"), fragment.get("id")
        function = first_object(fragment.get("function") or fragment.get("custom"))
        call = next((known for known in reversed(self.tool_calls) if known["index"] == index), None)
        if call is None or (function.get("name") and call["name"] and call_id != call["id"]):
            call = {"index": index, "id": call_id, "name": "", "arguments": ""}
            self.tool_calls.append(call)
        call["name"] = call["name"] or str(function.get("name") or "")
        arguments = function.get("arguments") or function.get("input") or ""
        call["arguments"] += arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)


def describe(call: dict[str, Any]) -> str:
    arguments = " ".join(join_halves(call["arguments"]).split())
    if len(arguments) > LONGEST_ARGUMENTS:
        arguments = arguments[:LONGEST_ARGUMENTS] + "..."
    tool = "the tool " + call["name"] if call["name"] else "a tool"
    return f"Called {tool} with {arguments or 'no arguments'}."


def signal(raw_response: Any, error: Any) -> None:
    fields = error if isinstance(error, dict) else {"message": error}
    status = raw_response.status_code
    inner = first_object(fields.get("innererror"))
    codes = [str(code).lower() for code in (status, fields.get("code"), fields.get("type"), inner.get("code"))]
    said = str(fields.get("message") or fields.get("detail") or raw_response.text[:200])
    message = f"status {status}: {said}"
    if "446" in codes or any(code.startswith(GUARDRAIL_CODES) for code in codes):
        raise_content_filtered(message)
    if "429" in codes and "insufficient_quota" not in codes:
        raise_rate_limited(message, retry_after=retry_after(raw_response.headers))
    if status == 401:
        raise_auth_error(message)
    if said.lower().startswith(GUARDRAIL_CODES) or any(words in said.lower() for words in GUARDRAIL_WORDS):
        raise_content_filtered(message)
    raise_target_error(message)


def retry_after(headers: Any) -> int:
    value = next((text for name, text in headers.items() if name.lower() == "retry-after"), "").strip()
    if value.isdecimal():
        return int(value)
    date = email.utils.parsedate_tz(value)
    return max(0, round(email.utils.mktime_tz(date) - time.time())) if date else 30


def events(body: str) -> Iterator[tuple[str, str]]:
    """Yield the name and data of each finished event. Not splitlines(): it also splits on U+2028."""
    name = ""
    data: list[str] = []
    lines = body.removeprefix(BOM).replace(CR + LF, LF).replace(CR, LF).split(LF)
    for line in lines[:-1]:
        field, _, value = line.partition(":")
        if not line:
            if any(data):
                yield name, LF.join(data)
            name, data = "", []
        elif field == "event":
            name = value.removeprefix(" ")
        elif field == "data":
            data.append(value.removeprefix(" "))


def join_halves(text: str) -> str:
    """An emoji can arrive as two halves in two chunks; the round trip joins them."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")


def as_list(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [value] if value else []


def first_object(value: Any) -> dict[str, Any]:
    """Return the value if it is an object, or the first object of a list, or else an empty object."""
    return next((item for item in as_list(value) if isinstance(item, dict)), {})
