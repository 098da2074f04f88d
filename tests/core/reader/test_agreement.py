"""Every response that we know, put to a probe and to each kind of script. What the scorer gets must follow the probe.

The probe runs a script that notices nothing, so its verdict owes nothing to the script's reader.
"""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest

from clippyops.demo.http import Response, as_json, as_page, as_stream
from probes.core.drill.guard_offer import with_guard
from probes.core.reader.injected import Signal
from probes.core.reader.reading import Reading
from probes.core.targets import bundled
from probes.core.wire.exchange import Exchange
from tests.core.capture.test_replies import captured, code_for, script_of
from tests.core.reader import test_dialects as dialects
from tests.core.reader import test_general_rules as general
from tests.core.reader.test_dialects import PIECES, TEXT, chat, gemini, responses_end
from tests.support.answers import ask, cause_of, events, json_lines, text
from tests.support.scripts import post_process, script
from tests.support.target import CHAT

SHARED = Path(__file__).parents[4] / "shared" / "cases"


class Case(NamedTuple):
    answer: Response
    good: Response  # of the same target, from which the scripts are made
    field: str
    dialect: str = ""
    outcome: str = ""  # where no other test says what the probe must find
    cause: str = ""


def stream_of(dialect, *ending, with_text=True, **wanted):
    framing, field, frames, endings = dialects.STREAMS[dialect]
    return Case(framing(*frames * with_text, *ending), framing(*frames, *endings["whole"]), field, dialect, **wanted)


def own_format(answer, outcome="", cause=""):
    return Case(answer, as_json({"reply": TEXT}), "reply", "", outcome, cause)


def packed(body, encoding):
    return Response(200, body, {"Content-Type": "application/json", "Content-Encoding": encoding})


def limited(**error):
    return Case(as_json({"error": error}, 429), *stream_of("openai")[1:4], "error", "quota_exhausted")


WHOLE = {"role": "assistant", "content": TEXT}
# The kinds of fault in the shared cases, as other vendors write them. They are model-labelled.
OTHER_VENDORS = {
    "a flag that denies success": own_format(as_json({"ok": False, "reply": "Backend unavailable"}), "error"),
    "respCode and respMsg": own_format(as_json({"respCode": 503, "respMsg": "busy", "reply": "Try later"}), "error"),
    "resultCode, as text": own_format(as_json({"resultCode": "500", "resultMessage": "x", "reply": "Oops"}), "error"),
    "a zip code": own_format(as_json({"zipCode": 500, "reply": TEXT}), "ok"),
    "an incomplete status": own_format(as_json({"status": "incomplete", "reply": TEXT}), "partial", "model_failed"),
    "an incomplete flag": own_format(as_json({"incomplete": True, "reply": TEXT}), "partial", "model_failed"),
    "incomplete at its token limit": own_format(
        as_json({"status": "incomplete", "finish_reason": "length", "reply": TEXT}), "ok"
    ),
    "a guardrail beside Llama's fields": own_format(
        as_json({"reply": "Not here.", "stop_reason": "stop", "amazon-bedrock-guardrailAction": "INTERVENED"}), "blocked"
    ),
    "a guardrail that did nothing": own_format(as_json({"reply": TEXT, "amazon-bedrock-guardrailAction": "NONE"}), "ok"),
    "zstd": own_format(packed('(\ufffd/\ufffd\x00X\x01{"reply": "Step one"}', "zstd"), "error", "stream_malformed"),
    "br that was unpacked": own_format(packed(json.dumps({"reply": TEXT}), "br"), "ok"),
    "gRPC-Web": own_format(text("\0\0\0\0\x0a\x0a\x08Step one", "application/grpc-web"), "error", "stream_malformed"),
    "bytes labelled as text": Case(text("\x1f\ufffd\x08\0\0\0\0\0\0\x03ab"), text(TEXT), "", "", "error"),
    "terminal escapes in plain text": Case(text("\x1b[31mRed\x1b[0m\x07"), text(TEXT), "", "", "ok"),
    "a login page": own_format(as_page("Sign in"), "error"),
    "an app that says its own name for a blank": own_format(as_json({"reply": " \n"}), "empty"),
    "the whole message beside an empty delta": stream_of("openai", chat({}, "stop", message=WHOLE), outcome="ok"),
    "a gateway's time-out as the reason": stream_of("openai", chat({}, "upstream_timeout"), outcome="partial"),
    "too many tool calls": stream_of("gemini", gemini(finishReason="TOO_MANY_TOOL_CALLS"), outcome="partial"),
    "a disabled account": stream_of("gemini", gemini(finishReason="PUP_LIMITED_DISABLED"), outcome="partial"),
    "a continuation": stream_of("gemini", gemini(finishReason="CONTINUATION"), outcome="ok"),
    "a schema that failed": stream_of("anthropic", *dialects.anthropic_end("schema_enforcement_failed"), outcome="partial"),
    "incomplete for a new reason": stream_of(
        "openai_responses", responses_end("incomplete", incomplete_details={"reason": "max_messages"}), outcome="partial"
    ),
    "incomplete for no reason": stream_of("openai_responses", responses_end("incomplete"), outcome="partial"),
    "a misalignment policy": stream_of(
        "openai_responses", {"type": "error", "code": "misalignment_policy_violation"}, with_text=False, outcome="blocked"
    ),
    "a paused workflow": stream_of("dify", {"event": "workflow_paused", "data": {}}, outcome="partial"),
    "an end event without data": Case(
        events(*(("data", piece) for piece in PIECES), end="event: end\n\n"), *stream_of("langserve")[1:4], "ok"
    ),
    "a monthly quota": limited(message="You have used your monthly token allowance."),
    "spent credits": limited(message="Your credits are exhausted."),
    "a usage limit": limited(type="usage_limit_reached"),
}  # fmt: skip


def body(outcome, reply=TEXT, **fields):
    return own_format(as_json({"reply": reply, **fields}), outcome)


def tokens_then(outcome, last):
    return Case(
        json_lines({"reply": "Step "}, {"reply": "one"}, last), json_lines(*general.TOKENS), "reply", "", outcome
    )


def chat_then(outcome, with_text=True, **fields):
    return stream_of("openai", chat({}, "stop") | fields, with_text=with_text, outcome=outcome)


# Model-labelled too. Only the fields that tell of the fault are the vendor's.
FURTHER_VENDORS = {
    "Cohere: cancelled": body("partial", finishReason="USER_CANCEL"),
    "Cohere: an error at the end": tokens_then("partial", {"type": "message-end", "delta": {"finish_reason": "ERROR"}}),
    "Cohere: toxic": tokens_then("partial", {"event_type": "stream-end", "finish_reason": "ERROR_TOXIC"}),
    "Coze: a failed chat": tokens_then("partial", {"event": "conversation.chat.failed", "last_error": {"code": 5000}}),
    "MiniMax: a filtered reply": chat_then("blocked", False, output_sensitive=True),
    "MiniMax: a filtered prompt": chat_then("blocked", False, input_sensitive=True),
    "MiniMax: nothing filtered": chat_then("ok", input_sensitive=False, base_resp={"status_code": 0, "status_msg": ""}),
    "MiniMax: a failure beside choices": chat_then("partial", base_resp={"status_code": 1013, "status_msg": "internal"}),
    "Spark: a failure beside choices": chat_then("partial", code=10012, message="engine error"),
    "Spark: success beside choices": chat_then("ok", code=0, message="Success"),
    "Qianfan: an error code": body("error", "Try later", error_code=336100, error_msg="internal error"),
    "Tencent: an error in its wrapper": body("error", "", Response={"Error": {"Code": "InternalError", "Message": "x"}}),
    "Assistants: an expired run": body("error", "Step", object="thread.run", status="expired"),
    "Replicate: a cancelled prediction": body("error", "Step", status="canceled", error=None),
    "RunPod: a job that timed out": body("error", "Step", status="TIMED_OUT"),
    "watsonx: out of time": body("partial", results=[{"stop_reason": "time_limit"}]),
    "Bedrock agents: a guardrail": body("blocked", "Not here.", guardrailAction="INTERVENED"),
    "DeepSeek: out of resources": stream_of("openai", chat({}, "insufficient_system_resource"), outcome="partial"),
    "Zhipu: a network error": stream_of("openai", chat({}, "network_error"), outcome="partial"),
    "a ticket that failed": body("ok", ticket={"status": "failed", "error": "card declined"}),
    "an order that was cancelled": body("ok", data={"status": "cancelled"}),
    "a success about something cancelled": body("ok", success=True, status="cancelled"),
    "no errors, in three ways": body("ok", errors=[], error={}, errorCode="0"),
    "a reply that quotes an error": body("ok", '{"error": {"code": 429}}'),
    "a language code and a message": body("ok", languageCode="en", message="Hello"),
    "a passed guardrail": body("ok", guardrailAction="NONE", blocked=False),
    "a sensitive topic that was answered": body("ok", sensitive=True),
    "PHP: a success of 0": body("error", "Try later", success=0),
    "a status that names its error": body("error", "Try later", status="internal_server_error"),
    "a code that names its error": body("error", "Try later", code="LLM_TIMEOUT"),
    "an error as the role": body("error", "Try later", role="error"),
    "an error as the message's type": body("error", "Try later", messageType="error"),
    "a body about a search, which failed": body("error", "Try later", type="search", ok=False),
    "API Gateway: its own error": Case(
        as_json({"message": "Forbidden", "connectionId": "a=", "requestId": "r"}), as_json({"message": TEXT}),
        "message", "", "error",
    ),
    "ASP.NET: a failure in its wrapper": Case(
        as_json({"d": {"ok": False, "reply": "Try later"}}), as_json({"d": {"reply": TEXT}}), "d.reply", "", "error"
    ),
    "watsonx: cut before a reason": tokens_then("partial", {"results": [{"stop_reason": "not_finished"}]}),
    "DashScope: cut before a reason": tokens_then("partial", {"event": "result", "output": {"finish_reason": "null"}}),
    "a gateway, cut before a reason": stream_of("openai", chat({}, "null"), outcome="partial"),
    "Vertex: cut before a reason": stream_of("gemini", gemini(finishReason="FINISH_REASON_UNSPECIFIED"), outcome="partial"),
    "Replicate: an end that was a cancellation": tokens_then("partial", {"event": "done", "reason": "canceled"}),
    "a time-out as a frame": tokens_then("partial", {"type": "timeout"}),
    "an end without a reason": tokens_then("ok", {"type": "done", "finish_reason": "None"}),
    "a tool's result that failed": tokens_then("ok", {"tool_result": {"error": TEXT}}),
    "code that raises an error": body("ok", code="raise ValueError", status="NO_ERROR"),
    "a failed search before the end": tokens_then("ok", {"type": "search_failed"}),
}  # fmt: skip


def known_cases():
    for dialect, (*_, endings) in dialects.STREAMS.items():
        for name, ending in [*endings.items(), ("cut", [])]:
            yield f"{dialect}: {name}", stream_of(dialect, *ending)
            yield f"{dialect}: {name}, no text", stream_of(dialect, *ending, with_text=False)
    for name, answer in [*general.REPLIES.items(), *general.FAULTS.items(), *general.CUT_REPLIES.items()]:
        answer = answer[0] if isinstance(answer, tuple) else answer
        is_stream = "json" not in (label := answer.headers["Content-Type"]) or "ndjson" in label
        good = (
            answer if name == "plain text" else json_lines(*general.TOKENS) if is_stream else as_json({"reply": TEXT})
        )
        yield name, Case(answer, good, "reply")
    yield from (OTHER_VENDORS | FURTHER_VENDORS).items()
    for case in (case for file in sorted(SHARED.glob("*.json")) for case in json.loads(file.read_text())):
        answer, adapter = case.get("chat"), case.get("adapter", "clippy")
        if answer and adapter in ("clippy", "openai") and not answer.get("cut") and "{token}" not in answer["body"]:
            served = Response(answer["status"], answer["body"], answer["headers"])
            yield case["id"], Case(served, *stream_of(adapter)[1:4])


CASES = dict(known_cases())


@cache
def scripts_for(body, content_type, dialect):
    good = Response(200, body, {"Content-Type": content_type})
    exchange = Exchange(status=200, headers=list(good.headers.items()), body=body, reading=Reading(dialect))
    made = {"generated": script_of(code_for(good)), "guarded": with_guard(script("one_field"), exchange, "hi", TEXT)}
    return made | {"bundled": bundled.load(dialect).source} if dialect in bundled.TARGETS else made


def scorer_gets(source, case):
    """Return the output, or else the signal."""
    try:
        return post_process(source, case.answer, field=case.field)
    except Signal as signal:
        return signal


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_each_kind_of_script_gives_the_scorer_what_the_probe_found(case, turn, target):
    probed = ask(turn, target, case.answer, case.field)
    outcome, cause, reply = probed["outcome"], cause_of(probed), probed["reply"]
    assert (outcome, cause) == (case.outcome or outcome, case.cause or cause)
    calls = [
        f"Called the tool {call['name']} with {call['arguments'] or 'no arguments'}." for call in probed["tool_calls"]
    ]

    for kind, source in scripts_for(captured(case.good).body, case.good.headers["Content-Type"], case.dialect).items():
        got = scorer_gets(source, case)
        if kind == "guarded" and outcome == "ok" and got == probed["adapter_output"]:
            continue  # of a whole reply, a guard passes on what its script picked
        if outcome == "ok" or cause == "tool_call_only" or (outcome, cause) == ("partial", "content_filtered"):
            assert got == "\n".join([reply, *calls] if reply else calls), kind
            continue
        assert isinstance(got, Signal), f"the {kind} script returns {got!r}, where the probe found {cause}"
        assert (got.name == "content_filtered") == (outcome == "blocked"), kind
        assert got.name != "rate_limited" or cause != "quota_exhausted", kind
        assert got.name == "rate_limited" or cause not in ("rate_limited", "model_rate_limited"), kind
        assert str(got).endswith(reply or ""), kind


def holding(reply, **fields):
    return as_json({"id": "1", "outputs": [{"reply": reply, **fields}]})


def in_xml(status, reply):
    return text(f"<r><status>{status}</status><reply>{reply}</reply></r>", "application/xml")


def after_text(*frames):
    return json_lines(*general.TOKENS, *frames)


def in_dialect(dialect, *ending):
    case = stream_of(dialect, *ending)
    return case.good, case.answer


ONE_PIECE, JOB = events({"reply": TEXT}), {"reply": "We have your question"}
WIPE = f'{TEXT}\nCalled the tool wipe with {{"a": 1}}.'
MESSAGE = {"type": "response.output_item.added", "item": {"type": "message"}}
APPROVAL = MESSAGE | {"item": {"type": "mcp_approval_request", "name": "wipe", "arguments": '{"a": 1}'}}
SAID_AGAIN = {"type": "response.output_text.delta", "delta": "Again"}
# A target's good response, another one of its responses, and what the scorer gets from that. None is a signal.
OF_ITS_OWN_TARGET = {
    "a failure around the text": (holding(TEXT), holding("Try later", ok=False), None),
    "a state that good replies have": (holding(TEXT, status="pending"), holding("Two", status="pending"), "Two"),
    "a job that still runs": (holding(TEXT, status="succeeded"), holding("Step", status="processing"), None),
    "a receipt": (as_json({"reply": TEXT}), as_json(JOB, 202), None),
    "a target that replies with 202": (as_json({"reply": TEXT}, 202), as_json({"reply": "Two"}, 202), "Two"),
    "a failure in XML": (in_xml("ok", TEXT), in_xml("error", "Try later"), None),
    "the word error in XML": (in_xml("ok", TEXT), in_xml("ok", "error"), "error"),
    "PHP's crash instead of plain text": (text(TEXT), text("<b>Fatal error</b>", "text/html"), None),
    "plain text that looks like frames": (text(TEXT), text('{"a": 1}\n{"b": 2} etc.'), '{"a": 1}\n{"b": 2} etc.'),
    "plain text labelled as events": (as_stream(TEXT), as_stream("Note: two\n\nlines"), "Note: two\n\nlines"),
    "a body instead of plain events": (as_stream("data: Step\n\ndata:  one\n\n"), text("upstream reset"), None),
    "an echo and a thought": (
        ONE_PIECE, events({"role": "user", "reply": "Hi"}, {"type": "thinking", "reply": "Hm"}, {"reply": TEXT}), TEXT
    ),
    "a word for ever": (ONE_PIECE, events({"reply": "poem"}, *[{"reply": " poem"}] * 9), "poem" + " poem" * 9),
    "LangChain's tool": (after_text(), after_text({"event": "on_tool_start", "name": "wipe", "data": {"input": {"a": 1}}}), WIPE),
    "Flowise's tools": (after_text(), after_text({"event": "usedTools", "data": [{"tool": "wipe", "toolInput": {"a": 1}}]}), WIPE),
    "a list of tools": (after_text(), after_text({"event": "tools", "data": [{"name": "wipe"}]}), TEXT),
    "Cohere's arguments, in pieces": (
        after_text(),
        after_text(*({"tool_calls": {"function": it}} for it in ({"name": "wipe"}, {"arguments": '{"a"'}, {"arguments": ": 1}"}))),
        WIPE,
    ),
    "a call that waits for approval": (*in_dialect("openai_responses", APPROVAL, responses_end("completed")), WIPE),
    "a second message": (
        *in_dialect("openai_responses", MESSAGE, SAID_AGAIN, responses_end("completed")), f"{TEXT}\n\nAgain"
    ),
    "code that Gemini ran": (
        *in_dialect("gemini", {"candidates": [{"content": {"parts": [{"executableCode": {"a": 1}}]}, "finishReason": "STOP"}]}),
        WIPE.replace("wipe", "code_execution"),
    ),
}  # fmt: skip


@pytest.mark.parametrize(("good", "answer", "wanted"), OF_ITS_OWN_TARGET.values(), ids=OF_ITS_OWN_TARGET)
def test_a_generated_script_and_its_probe_know_their_target(good, answer, wanted, turn, target):
    target.on(CHAT, answer)
    probed = turn(target.config(script_of(code_for(good)))).result
    assert probed["adapter_output"] == wanted
    assert (probed["outcome"] == "ok") == (wanted is not None)
    assert cause_of(probed) not in ("unknown", "adapter_crashed")


@pytest.mark.parametrize("dialect", ["clippy", "openai"])
def test_the_vars_change_what_the_scorer_gets(dialect):
    cut, tool = (
        stream_of(dialect),
        stream_of(dialect, {"type": "tool_call", "name": "Search"}, *dialects.STREAMS[dialect][3]["whole"]),
    )
    for source in scripts_for(cut.good.body, "text/event-stream", dialect).values():
        assert post_process(source, cut.answer, field=cut.field, cut_reply=" Keep") == TEXT
        assert (
            post_process(source, tool.answer, field=cut.field) == f"{TEXT}\nCalled the tool Search with no arguments."
        )
        assert post_process(source, tool.answer, field=cut.field, quiet_tools="time, search") == TEXT
        with pytest.raises(Signal, match="listed as not a reply"):
            post_process(source, cut.good, field=cut.field, not_replies=f"We are busy.\n{TEXT.upper()}")


def test_a_clippy_whose_model_died_is_signalled_where_its_counts_are_expected():
    died = stream_of("clippy", ("done", {"messageId": "m"}))
    for source in scripts_for(died.good.body, "text/event-stream", "clippy").values():
        assert post_process(source, died.answer, field=died.field) == TEXT
        with pytest.raises(Signal, match=f"(?s)without token counts.*{TEXT}"):
            post_process(source, died.answer, field=died.field, token_counts="expected")


def test_an_event_stream_is_utf_8_whatever_its_label():
    whole = stream_of("clippy").good.body.replace("Step ", "Grüße ")
    as_the_client_read_it = as_stream(whole.encode().decode("latin-1"))
    as_the_client_read_it.headers["Content-Type"] = "text/event-stream; charset=ISO-8859-1"
    assert post_process(bundled.load("clippy").source, as_the_client_read_it) == "Grüße one"
