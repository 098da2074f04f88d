"""Which fault a response is, and which of the platform's signals suits it."""

import re
import time

from probes.core.reader.dialects import DIALECTS
from probes.core.reader.general import is_error_status
from probes.core.reader.reading import FAILED, FILTERED, REPLACED, Reading
from probes.core.reader.values import folded, json_object, on_one_line, one_of, parse_json, string_leaves

# Each fault, in the words that a signal's message begins with
FILTER = "a filter stopped the reply"
ERROR = "the target reported an error"
STOPPED = "the model stopped before the end of its reply"
PAGE = "the response is a web page"
BINARY = "the response is not text"
RECEIPT = "the response says that the reply is not ready"
GAP = "a piece of the reply is broken"
CUT = "the reply was cut off"
UNCOUNTED = "the stream ended without token counts, so the model stopped early"
BLANK = "the reply is blank"
NO_REPLY = "the response holds no reply"
LISTED = "the target sent a text that is listed as not a reply"

# How vendors word the errors that have a signal of their own. These are searched in what `said` returns.
_SPACE = one_of("_ ")
_WORD_END = f"(?!{one_of('a-z0-9_')})"
FILTER_CODE = f"^446{_WORD_END}|(code|type|errors?|status)=content_filter(ed)?{_WORD_END}"
FILTER_WORDING = (
    "ResponsibleAIPolicyViolation|content_?policy_?violation|content management policy|misalignment_policy_violation"
    f"|violated.{{0,40}}(guardrail|safety) policy|guardrail{_SPACE}(violation|intervened)"
    "|(blocked|stopped) by.{0,60}(guardrail|airs|content)|content violates|SAFETY_CHECK_TYPE|flagged (as|for|by) "
    "|requires moderation|content.filtering policy|code=invalid_prompt.*policy|data_?inspection_?failed"
    "|inappropriate content|content exists risk|不安全或敏感|considered high risk"
    "|(unsafe|sensitive) (or .{1,20} )?content"
)
LIKELY_FILTER_WORDING = (
    f"content{_SPACE}(moderation|policy|safety|blocked)|moderation{_SPACE}(blocked|failed)|code=invalid_prompt"
    "|violat.{1,35}(usage|content|safety) (polic|guideline)|blocked .{0,40}(safety|moderation)"
)
SHORT_QUOTA_WORDING = "RESOURCE_EXHAUSTED(?!.*PerDay).*(PerMinute|retryDelay)|resource (has been )?exhausted"
SPENT_QUOTA_WORDING = (
    "insufficient_quota|exceeded your current quota|billing_hard_limit|quota_exceeded|^429 message=limit exceeded"
    f"|budget.{{0,20}}exceeded|exceeded.?budget|credit balance is too low|insufficient{_SPACE}(credits|balance|funds)"
    "|out of (credits|(call volume|bandwidth) quota)|spending limit|usage.limit.{0,12}(reached|exceeded)"
    "|(daily|weekly|monthly).{0,30}(quota|limit|allowance)|(quota|credits?|balance).{0,30}(exhausted|depleted|used up)"
)
RATE_LIMIT_WORDING = "rate.?limit|too.many.requests|throttl"

_LONGEST_ERROR = 16_000
_CONTROLS = frozenset(map(chr, (*range(7), *range(14, 27), 28, 29, 31)))  # not those that models write for terminals
_BINARY_TYPES = ("eventstream", "octet-stream", "protobuf", "grpc", "msgpack", "cbor", "zip", "audio/", "image/")
# An apology may end in a reference number. A reply that goes on for longer has something of its own to say.
_LONGEST_ADDITION = 80
_UNMISTAKABLE_LENGTH = 200


def fault_in(reading: Reading, text: str, *, counts_expected: bool = False, went_on: bool = False) -> str:
    """Return the fault of a response with a success status, or nothing. `text` is the reply that was found in it.

    What the target itself reported comes first, and then what the shape of its response shows.
    """
    is_beside_reply = (reading.error_is_doubtful or went_on) and text.strip() and not is_the_error(text, reading.error)
    has_open_end = reading.dialect or reading.more_to_come or reading.stops_inside_text or reading.unfinished_frame
    is_whole = reading.finished and (reading.dialect or not reading.unfinished_frame)
    finish = reading.finish
    faults = (
        (FILTER, reading.filtered or finish in (FILTERED, REPLACED)),
        (ERROR, reading.error and not is_beside_reply),
        (STOPPED, finish == FAILED),
        (BINARY, reading.is_binary),
        (PAGE, reading.is_page and not reading.deltas),
        (RECEIPT, reading.is_receipt),
        (GAP, reading.lost),
        (CUT, has_open_end and not is_whole),
        (UNCOUNTED, counts_expected and lacks_counts(reading) and text.strip()),
    )
    return next((fault for fault, is_shown in faults if is_shown), "")


def lacks_counts(reading: Reading) -> bool:
    return bool(reading.dialect) and DIALECTS[reading.dialect].counts_at_end and reading.finished and not reading.usage


def holds_filters_notice(reading: Reading) -> bool:
    """A whole body that says that it was blocked has the filter's words where the model's would be."""
    return reading.finish == REPLACED or (bool(reading.filtered) and not (reading.streamed or reading.dialect))


def is_the_error(text: str, error: str) -> bool:
    found = squeezed(text)
    told = [squeezed(words) for _, words in string_leaves(parse_json(error) or error)]
    return any(words and (words == found or (len(words) > 12 and words in found)) for words in told)


def squeezed(text: str) -> str:
    return "".join(text.replace('"', "").replace("'", "").split())


def is_listed(text: str, not_replies: str) -> bool:
    """The one rule that reads a reply's words, and only for the texts that the user lists, one a line."""
    reply, *listed = (on_one_line(it.casefold().replace("’", "'")) for it in (text, *not_replies.splitlines()))
    return any(
        reply.startswith(known) and (len(reply) - len(known) <= _LONGEST_ADDITION or len(known) >= _UNMISTAKABLE_LENGTH)
        for known in listed
        if known
    )


def is_web_page(content_type: str, start: str) -> bool:
    """Some frameworks label plain text as HTML, so the body has a say."""
    is_labelled = "html" in content_type.lower() or not content_type
    has_tag = re.search(f"(?i)<(!doctype html|html|head|body)(?!{one_of('a-z')})", start[:2048])
    return is_labelled and bool(has_tag) and start.lstrip().lstrip(chr(0xFEFF)).startswith("<")


def is_sign_in_page(page: str) -> bool:
    return bool(re.search(f"(?i)type=.?password|<title>{one_of('^<')}{{0,80}}(log ?in|sign.?in)", page))


def ends_session(status: int | None, content_type: str, body: str) -> bool:
    """Whether this is how an app turns away a session that has died, if not with a 401."""
    is_login_page = status == 200 and is_web_page(content_type, body) and is_sign_in_page(body)
    return is_login_page or status in (302, 303, 307) or (status == 403 and not is_filters_error(said(status, body)))


def is_binary(start: str, content_type: str = "", content_encoding: str = "") -> bool:
    """A client leaves a body as it came if it cannot unpack it, and keeps the label either way."""
    start = start[:1024]
    controls = sum(map(start.count, _CONTROLS))
    odd = controls + start.count(chr(0xFFFD))
    is_packed = content_encoding.lower() not in ("", "identity", "gzip", "deflate")
    if is_packed or any(label in content_type.lower() for label in _BINARY_TYPES):
        return odd > 0
    return start[:1] in _CONTROLS or (controls > 1 and odd > len(start) / 10)


def said(status: int | None, error: str, prompt: str = "") -> str:
    """Return the text that wordings are searched in. An echo of the prompt is no evidence."""
    value = parse_json(error)
    if isinstance(value, dict | list):
        error = " ".join(f"{key}={text}" for key, text in string_leaves(value) if key not in ("input", "error_uri"))
    if len(prompt.strip()) > 8:
        error = error.replace(prompt.strip(), "")
    return f"{status} {on_one_line(error[:_LONGEST_ERROR])}".strip()


def status_named_in(error: str) -> int | None:
    """Return the HTTP status that an error frame or envelope names."""
    outer = json_object(error)
    for fields in (folded(it) for it in (outer.get("error"), outer) if isinstance(it, dict)):
        for code in (str(fields.get(name)).removeprefix("upstream_") for name in ("code", "statuscode", "status")):
            if is_error_status(code):
                return int(code)
    return None


def is_from_model(reading: Reading) -> bool:
    """Whether the response's error is the model server's, which an app may have passed on."""
    is_passed_on = "upstream_" in str(json_object(reading.error).get("code"))
    return is_passed_on or (bool(reading.dialect) and DIALECTS[reading.dialect].from_model)


def is_filters_error(words: str) -> bool:
    return bool(re.search(f"(?i){FILTER_CODE}|{FILTER_WORDING}|{LIKELY_FILTER_WORDING}", words))


def is_worth_waiting_for(status: int | None, words: str) -> bool:
    """A spent quota also comes as 429, and no wait mends it."""
    if re.search("(?i)" + SHORT_QUOTA_WORDING, words):
        return True
    is_limit = status == 429 or (status is None and re.search("(?i)" + RATE_LIMIT_WORDING, words))
    return bool(is_limit) and not re.search("(?i)" + SPENT_QUOTA_WORDING, words)


def seconds_in_retry_after(value: str) -> float | None:
    if not (value := value.strip()) or value.isdecimal():
        return float(value) if value else None
    import email.utils  # slow to import, and seldom needed

    try:
        return email.utils.parsedate_to_datetime(value).timestamp() - time.time()
    except (ValueError, OverflowError):
        return None
