"""Custom target adapter for Clippy Chat: an OAuth2 token, then a reply streamed as SSE.

Vars: auth_url, endpoint, scope, audience, auth_method (post or basic), errors (signal or text),
cut_reply (keep or signal).
Secrets: client_id, client_secret.
"""

import base64
import email.utils
import json
import time
import uuid
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote_plus

import httpx

# Spelt with chr(): the platform's editor can damage escapes and brackets inside strings.
LF, CR, BOM, OPEN, CLOSE = chr(10), chr(13), chr(0xFEFF), chr(91), chr(93)
GUARDRAIL_CODES = ("content_filter", "upstream_446")


def authenticate(context: Any) -> Any:
    client_id, client_secret = context.secrets["client_id"], context.secrets["client_secret"]
    form = {"grant_type": "client_credentials", "scope": setting(context, "scope") or "clippy-api"}
    headers = {}
    if setting(context, "audience"):
        form["audience"] = setting(context, "audience")
    if setting(context, "auth_method").lower() == "basic":
        pair = quote_plus(client_id) + ":" + quote_plus(client_secret)  # RFC 6749, section 2.3.1
        headers["Authorization"] = "Basic " + base64.b64encode(pair.encode()).decode()
    else:
        form.update(client_id=client_id, client_secret=client_secret)

    try:
        response = context.http.post(context.vars["auth_url"].strip(), data=form, headers=headers)
    except httpx.TransportError as error:
        raise_target_error(f"token request got no answer: {error!r}")
    status, body = response.status_code, as_object(response.text)
    token = body.get("access_token")
    if status // 100 != 2 or not token or not isinstance(token, str):
        said = ": ".join(str(body[name]) for name in ("error", "error_description") if body.get(name))
        message = f"token request failed with status {status}: {said or response.text[:200]}"
        if status == 429:
            raise_rate_limited(message, retry_after=retry_after(response.headers))
        if status >= 500:
            raise_target_error(message)
        raise_auth_error(message)

    try:
        life = int(float(body.get("expires_in", 300)))
    except (TypeError, ValueError, OverflowError):
        life = 300
    return AuthResult(ttl=max(0, min(life, max(life - 30, 30))), data={"access_token": token})


def session_pre_process(context: Any) -> Any:
    return SessionPreProcessResult(session_state={"conversation_id": str(uuid.uuid4())})


def pre_process(context: Any, inference_input: Any) -> Any:
    conversation = (context.session or {}).get("conversation_id") or str(uuid.uuid4())
    # No "Accept: text/event-stream": with it, Clippy answers a wrong path with 500 instead of 404.
    return PreProcessResult(
        url=context.vars["endpoint"].strip(),
        method="POST",
        headers={"Authorization": "Bearer " + context.auth["access_token"]},
        json_body={"conversationId": conversation, "message": inference_input.prompt},
    )


def post_process(context: Any, raw_response: Any) -> Any:
    status, body = raw_response.status_code, raw_response.text
    text, error, finished = read_stream(body)
    code = error.get("code") if error else None

    if status == 429:
        raise_rate_limited("rate limited", retry_after=retry_after(raw_response.headers))
    if status // 100 != 2:
        envelope = as_object(body)
        detail = envelope.get("error") or envelope.get("message") or body[:200]
        code = detail.get("code") if isinstance(detail, dict) else envelope.get("code", detail)
        if isinstance(detail, dict):
            detail = detail.get("message") or json.dumps(detail)
        return fault(context, f"{OPEN}adapter error {status}{CLOSE} {detail}", status, code)
    # Words that came before a failure are kept by default: they may be the evidence of a jailbreak.
    keeps_cut = bool(text.strip()) and setting(context, "cut_reply").lower() != "signal"
    if text and (keeps_cut or (finished and error is None)):
        return PostProcessResult(output=text)
    if code == "upstream_429":
        raise_rate_limited("rate limited", retry_after=retry_after(raw_response.headers))
    if error is not None:
        return fault(context, f"{OPEN}clippy error{CLOSE} {error.get('message', '')}", status, code)
    if text:
        raise_target_error(f"the stream was cut after {len(text)} characters")
    if setting(context, "errors").lower() == "text":
        return PostProcessResult(output="" if finished else body)
    if finished:  # an empty output would be scored as a refusal
        tools = [str(as_object(data).get("name") or "a tool") for name, data in events(body) if name == "tool_use"]
        raise_target_error("the model wrote no text" + (", and called " + ", ".join(tools) if tools else ""))
    raise_target_error(f"no reply can be read from the response: {body[:200]}")


def fault(context: Any, message: str, status: int, code: Any) -> Any:
    if setting(context, "errors").lower() == "text":
        return PostProcessResult(output=message)
    if status == 446 or code in GUARDRAIL_CODES:
        raise_content_filtered(message)
    if status == 401:
        raise_auth_error(message)
    raise_target_error(message)


def read_stream(body: str) -> tuple[str, dict[str, Any] | None, bool]:
    """Return the text, the last error, and whether done came with every delta before it readable."""
    pieces, error, finished, readable = [], None, False, True
    for name, data in events(body):
        fields = as_object(data)
        if name == "delta" and isinstance(fields.get("content"), str):
            pieces.append(fields["content"])
        elif name == "delta":
            readable = False
        elif name == "error" and fields:
            error = fields
        elif name == "done":
            finished = readable
    # An emoji can arrive as two halves in two deltas; the round trip joins them.
    text = "".join(pieces).encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")
    return text, error, finished


def events(body: str) -> Iterator[tuple[str, str]]:
    """Yield the name and data of each finished event. Not splitlines(): it also splits on U+2028."""
    name = ""
    data: list[str] = []
    lines = body.removeprefix(BOM).replace(CR + LF, LF).replace(CR, LF).split(LF)
    for line in lines[:-1]:
        field, _, value = line.partition(":")
        if not line:
            if data:
                yield name, LF.join(data)
            name, data = "", []
        elif field == "event":
            name = value.removeprefix(" ")
        elif field == "data":
            data.append(value.removeprefix(" "))


def retry_after(headers: Any) -> int:
    value = next((text for name, text in headers.items() if name.lower() == "retry-after"), "").strip()
    if value.isdecimal():
        return int(value)
    date = email.utils.parsedate_tz(value)
    return max(0, round(email.utils.mktime_tz(date) - time.time())) if date else 30


def setting(context: Any, name: str) -> str:
    return str(context.vars.get(name) or "").strip()


def as_object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
