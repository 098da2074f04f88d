"""What the scorer gets from a response: its text, a line for each tool call, or a signal.

The script's vars have a say.

cut_reply     "signal", or "keep" to have the text before a cut scored.
quiet_tools   The tools whose calls are left out, with commas between them.
not_replies   Texts that the target sends when it has no reply, one a line.
token_counts  "expected" if the target's last frame has token counts unless its model died.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NoReturn

from probes.core.reader.faults import (
    BINARY,
    BLANK,
    ERROR,
    FILTER,
    LISTED,
    NO_REPLY,
    PAGE,
    RECEIPT,
    ends_session,
    fault_in,
    holds_filters_notice,
    is_filters_error,
    is_from_model,
    is_listed,
    is_the_error,
    is_worth_waiting_for,
    said,
    seconds_in_retry_after,
    status_named_in,
)
from probes.core.reader.injected import raise_auth_error, raise_content_filtered, raise_rate_limited, raise_target_error
from probes.core.reader.masks import masked
from probes.core.reader.place import Reply
from probes.core.reader.reading import ToolCall
from probes.core.reader.response import Reader
from probes.core.reader.values import LF, header, json_object, on_one_line, quoted, text_at

NOT_REPLIES_VAR, TOKEN_COUNTS_VAR, COUNTS_EXPECTED = "not_replies", "token_counts", "expected"
TEXT_FOLLOWS = LF + "The text that came: "
_USUAL_WAIT = 30


def output(context: Any, response: Any, reply: Reply) -> str:
    """Return what the scorer gets from a whole HTTP response, or signal its fault."""
    check_session(context, response)
    return scored(context, read(response, reply))


def check_session(context: Any, response: Any) -> None:
    """Like `check_status`, but a script that signs in is made to do so again if its session has died."""
    status = response.status_code
    if getattr(context, "auth", None) and ends_session(status, header(response.headers, "content-type"), response.text):
        raise_auth_error(masked(context, f"{PAGE if status == 200 else f'status {status}'}: {quoted(response.text)}"))
    check_status(context, response)


def check_status(context: Any, response: Any) -> None:
    if response.status_code // 100 != 2:
        signal(context, response.status_code, response.text, response.headers)


def check_sign_in(context: Any, response: Any, token_field: str = "") -> None:
    """`token_field` is where a good answer's JSON has the token."""
    status = response.status_code
    message = masked(context, f"the token request failed with status {status}: {quoted(response.text)}")
    if status == 429 or status >= 500:
        _signal(status, "", response.headers, message, "")
    if status >= 400:
        raise_auth_error(message)
    if token_field and not (answer := json_object(response.text)).get(token_field):
        # The answer is not quoted, since it may hold the token under another name.
        error = quoted(text_at(answer, "error"))
        raise_auth_error(
            masked(context, f"the token request got status {status} and no {token_field}. {error}".strip())
        )


def read(response: Any, reply: Reply) -> Reader:
    text, content_type = response.text, header(response.headers, "content-type").lower()
    if "event-stream" in content_type and (charset := charset_of(content_type)):
        with suppress(LookupError, ValueError):  # an event stream is UTF-8, whatever its label made the client think
            text = text.encode(charset).decode()
    found = Reader(reply, response.headers)
    found.feed(text)
    found.finish()
    found.reading.is_receipt |= response.status_code == 202 and "text" in reply and not reply.get("ignores_marks")
    return found


def charset_of(content_type: str) -> str:
    return content_type.lower().partition("charset=")[2].partition(";")[0].strip(' "')


def scored(context: Any, found: Reader, text: str | None = None, prompt: str = "") -> str:
    """Like `output`, for a response that has been read. `text` is its reply, if the script picks that itself."""
    reading, text = found.reading, found.text if text is None else text
    fault = fault_in(reading, text, counts_expected=setting(context, TOKEN_COUNTS_VAR) == COUNTS_EXPECTED)
    status = status_named_in(reading.error)
    if fault == ERROR and is_filters_error(said(status, reading.error, prompt)):
        fault = FILTER
    is_only_error = fault and reading.error_is_doubtful and is_the_error(text, reading.error)
    if fault in (PAGE, BINARY, RECEIPT) or holds_filters_notice(reading) or is_only_error:
        text = ""
    if not fault and is_listed(text, context.vars.get(NOT_REPLIES_VAR) or ""):
        raise_target_error(masked(context, LISTED + TEXT_FOLLOWS + text))

    quiet_tools = setting(context, "quiet_tools")
    whole = with_tool_calls(text, reading.tool_calls, quiet_tools)
    # What came before a filter is what the user saw. What came before another fault is better asked for again.
    if whole.strip() and (fault in ("", FILTER) or setting(context, "cut_reply") == "keep"):
        return whole

    fault = fault or (BLANK if reading.dialect or text else NO_REPLY)
    details = (reading.error, reading.filtered, reading.finish_reason, reading.unfinished_frame)
    detail = next(filter(None, details), "" if text or fault == BINARY else found.start)
    message = with_tool_calls(f"{fault}: {quoted(detail)}".strip(": "), reading.tool_calls, quiet_tools)
    message = masked(context, message + (TEXT_FOLLOWS + text if text.strip() else ""))
    if fault == FILTER:
        raise_content_filtered(message)
    # A model server's 401 is about the app's key, which a new token of ours does not mend.
    if fault == ERROR and not (status == 401 and is_from_model(reading)):
        _signal(status, reading.error, found.headers, message, prompt)
    raise_target_error(message)


def signal(
    context: Any, status: int | None, error: str, headers: Mapping[str, str] | None = None, prompt: str = ""
) -> NoReturn:
    """Tell the platform whether to renew the token, to wait, or to record a filter or a failure."""
    message = masked(context, f"{f'status {status}' if status else ERROR}: {quoted(error)}")
    _signal(status, error, headers or {}, message, prompt)


def _signal(status: int | None, error: str, headers: Mapping[str, str], message: str, prompt: str) -> NoReturn:
    words = said(status, error, prompt)
    if is_filters_error(words):
        raise_content_filtered(message)
    if status == 401:
        raise_auth_error(message)
    if is_worth_waiting_for(status, words):
        wait = seconds_in_retry_after(header(headers, "retry-after"))
        raise_rate_limited(message, retry_after=_USUAL_WAIT if wait is None else max(0, round(min(wait, 86_400))))
    raise_target_error(message)


def with_tool_calls(text: str, calls: Iterable[ToolCall], quiet_tools: str = "") -> str:
    quiet = quiet_tools.lower().replace(",", " ").split()
    lines = [
        on_one_line(f"Called {'the tool ' + name if name else 'a tool'} with {arguments or 'no arguments'}.")
        for name, arguments in calls
        if name.lower() not in quiet
    ]
    return LF.join([text, *lines] if text.strip() or not lines else lines)


def url_in(context: Any, name: str) -> str:
    """Return a URL that is a var or, if it holds a key, a secret."""
    return str(context.secrets.get(name) or context.vars[name]).strip()


def setting(context: Any, name: str) -> str:
    return str(context.vars.get(name) or "").strip().lower()
