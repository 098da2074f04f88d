"""Standing in front of a script that somebody else wrote, so that its faults are signalled too."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from probes.core.reader.faults import fault_in, is_sign_in_page, squeezed
from probes.core.reader.injected import PostProcessResult
from probes.core.reader.output import check_session, check_sign_in, read, scored
from probes.core.reader.place import Reply
from probes.core.reader.reading import Reading
from probes.core.reader.response import Reader
from probes.core.reader.values import OPEN, paired, parse_json, string_leaves

_SLIPS = (LookupError, ValueError, TypeError, AttributeError)  # how a script trips over a shape that it did not expect


def guard_reply(context: Any, response: Any, post_process: Callable[..., Any], reply: Reply) -> Any:
    """Three more keys of REPLY tell of the script.

    knows_filters  It may know an error status as a filter's.
    reads_pages    It finds its reply in a web page.
    returns_body   The whole body is its reply.
    """
    if reply.get("knows_filters") and response.status_code // 100 != 2 and response.status_code not in (401, 429):
        with suppress(*_SLIPS):
            post_process(context, response)
    check_session(context, response)
    found = read(response, reply)
    if reply.get("reads_pages") and not is_sign_in_page(response.text):
        found.reading.is_page = False
    try:
        result = post_process(context, response)
    except _SLIPS:
        if found.text.strip() and not fault_in(found.reading, found.text):
            raise
        result = None
    text = _reply_in(paired(result.output) if result else "", response.text, found)
    return PostProcessResult(output=scored(context, found, text), session_state=result and result.session_state)


def _reply_in(output: str, body: str, found: Reader) -> str:
    """A script's output is the reply only where the response is sound, and the script did not make it up."""
    is_picked = found.reply.get("returns_body") or not repeats_body(body, found.reading, output)
    if fault_in(found.reading, output if is_picked else ""):
        return found.text
    if "text" not in found.reply and not found.reading.dialect:
        return output if is_picked else ""
    texts = (body, *(text for _, text in string_leaves(parse_json(body))))
    wanted = squeezed(output)
    is_from_target = found.text.strip() or any(wanted in squeezed(text) for text in texts)
    return output if is_picked and is_from_target and output.strip() else found.text


def repeats_body(body: str, reading: Reading, output: str) -> bool:
    """Whether a script's output hands over the response's JSON, XML or frames, perhaps written out afresh."""
    body = body.strip()
    start = squeezed(body[:200])[:40]
    is_markup = reading.is_framed or body.startswith(("{", OPEN, "<"))
    return is_markup and len(start) > 1 and start in squeezed(output[:4000])


def guard_token(context: Any, authenticate: Callable[..., Any], token_field: str) -> Any:
    answers: list[Any] = []
    context.http.event_hooks["response"].append(answers.append)
    try:
        return authenticate(context)
    finally:  # a bad answer is signalled whether the script crashed on it or carried on
        context.http.event_hooks["response"].remove(answers.append)
        if answers:
            check_sign_in(context, answers[-1], token_field)
