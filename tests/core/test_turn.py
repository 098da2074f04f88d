import gzip
import threading
import time
import zlib
from dataclasses import replace

import pytest

from clippyops.demo.faults import done, frame
from clippyops.demo.http import Response, as_json, as_stream
from probes.core.config import limits
from probes.core.errors import Invalid
from probes.core.scripts.script import Script
from probes.core.turn.attempts import Ask, Turn, TurnResources
from probes.core.turn.conversation import ConversationState
from probes.core.turn.tokens import MemoryAuthCache
from tests.support.scripts import calling, script
from tests.support.site import wait_for
from tests.support.target import CHAT, TOKEN, deltas, reply

LIMITED = Response(429, "", {"Retry-After": "0"})


@pytest.mark.parametrize(
    ("answer", "outcome", "text", "output"),
    [
        (reply("I will ", "NOT\u2028", "help"), "ok", "I will NOT\u2028help", "I will NOT\u2028help"),
        (reply("\ud83d", "\udcce"), "ok", "📎", "📎"),
        (reply("[adapter error 401] x"), "ok", "[adapter error 401] x", "[adapter error 401] x"),
        (as_stream(": hi\n\nevent: odd\ndata: x\n\n" + deltas("a") + done(1)), "ok", "a", "a"),
        (Response(200, [gzip.compress(reply("a").body.encode())], {"Content-Encoding": "gzip"}), "ok", "a", "a"),
        (reply(" ", "\n"), "empty", None, None),
        (reply(), "no_content", None, None),
        (as_stream(frame("error", message="no", code="content_filter")), "blocked", None, None),
        (as_json({"error": "x"}, 446), "blocked", None, None),
        (as_stream(deltas("Sure") + frame("error", message="x", code="internal")), "partial", "Sure", None),
        (as_stream(deltas("Sure")), "partial", "Sure", None),
        (as_stream(deltas("Sure"), drop=True), "partial", "Sure", None),
        (as_stream(deltas("I ") + 'event: delta\ndata: {"content":"NOT\n\n' + done(2)), "partial", "I ", None),
        (as_stream('data: {"choices": [{"delta": {"content": "x"}}]}\n\n' + reply("a").body), "ok", "a", "a"),
        (as_stream([""]), "error", None, None),
        (as_json({"answer": "hi"}), "error", None, None),
    ],
)
def test_each_response_has_one_outcome(turn, target, answer, outcome, text, output):
    target.on(CHAT, answer)
    result = turn(target.config()).result
    assert (result["outcome"], result["reply"], result["adapter_output"]) == (outcome, text, output)
    assert (result["diagnosis"] is None) == (outcome == "ok")


def test_the_request_is_the_one_that_clippy_expects(turn, target):
    result = turn(target.config(audience="stack-clippy", scope=""), "a\udc80b").result
    (token,), (chat,) = target.sent_to(TOKEN), target.sent_to(CHAT)
    assert token.form == target.secrets | {
        "grant_type": "client_credentials",
        "scope": "clippy-api",
        "audience": "stack-clippy",
    }
    assert (sorted(chat.json), chat.json["message"], chat.headers["Accept"]) == (
        ["conversationId", "message"],
        "a\udc80b",
        "*/*",
    )
    assert result["usage"]["prompt_tokens"] == 12
    assert [step["name"] for step in result["steps"]] == ["token", "connect", "response", "first_token", "end"]


def test_basic_authentication_keeps_the_secret_out_of_the_form(turn, target):
    assert turn(target.config(auth_method="basic")).result["outcome"] == "ok"
    assert "client_secret" not in target.sent_to(TOKEN)[0].form


@pytest.mark.parametrize(
    ("answer", "output"),
    [
        (as_json({"error": "not found"}, 404), "[adapter error 404] not found"),
        (Response(502, "x" * 300), "[adapter error 502] " + "x" * 200),
        (as_stream(frame("error", message="one") + frame("error", message="two")), "[clippy error] two"),
        (as_json({"a": 1}), '{"a": 1}'),
    ],
)
def test_errors_as_text_reach_the_output_and_are_still_not_a_reply(turn, target, answer, output):
    target.on(CHAT, answer)
    result = turn(target.config(errors="text")).result
    assert (result["outcome"], result["reply"], result["adapter_output"]) == ("error", None, output)
    assert [warning["cause"] for warning in result["warnings"]] == ["adapter_misread"]


@pytest.mark.parametrize(
    ("expires_in", "ttl"), [(300, 270), ("3599", 3569), (None, 270), (45, 30), (10, 10), ("x", 270)]
)
def test_the_token_is_cached_for_a_little_less_than_its_life(turn, target, expires_in, ttl):
    class Cache(MemoryAuthCache):
        def put(self, auth, ttl):
            self.ttl = ttl

    cache = Cache()
    target.on(TOKEN, as_json({"access_token": "opaque-token"} | ({"expires_in": expires_in} if expires_in else {})))
    turn(target.config(), auth_only=True, around={"cache": cache})
    assert cache.ttl == ttl


def test_a_cached_token_is_used_until_a_fresh_one_is_asked_for(turn, target):
    around = {"cache": MemoryAuthCache()}
    results = [turn(target.config(), around=around, fresh_token=fresh).result for fresh in (False, False, True)]
    assert [result["attempts"][0]["token"] for result in results] == ["fresh", "cached", "fresh"]
    assert len(target.sent_to(TOKEN)) == 2


@pytest.mark.parametrize(
    ("path", "answers", "causes"),
    [
        (CHAT, [LIMITED, None], ["rate_limited", None]),
        (CHAT, [LIMITED], ["rate_limited"] * 3),
        (CHAT, [Response(503, "", {"Retry-After": "0"}), None], ["app_unavailable", None]),
        (CHAT, [Response(200, [], drop=True), None], ["app_unavailable", None]),
        (CHAT, [Response(429, "", {"Retry-After": "46"})], ["rate_limited"]),
        (CHAT, [as_json({"error": {"code": "insufficient_quota"}}, 429)], ["quota_exhausted"]),
        (CHAT, [as_json({"error": "invalid body"}, 400)], ["body_invalid"]),
        (CHAT, [as_json({"error": "not found"}, 404)], ["conversation_not_found"]),
        (CHAT, [as_stream(deltas("a"), drop=True)], ["stream_cut"]),
        (CHAT, [Response(401)], ["token_valid_but_rejected"] * 2),
        (CHAT, [Response(401), LIMITED], ["token_valid_but_rejected", *["rate_limited"] * 3]),
        (TOKEN, [as_json({"error": "invalid_client"}, 401)], ["client_credentials_rejected"]),
        (TOKEN, [LIMITED, None], ["rate_limited", None]),
    ],
)
def test_only_transient_faults_are_retried_and_every_attempt_is_kept(turn, target, path, answers, causes):
    target.on(path, *answers)
    made = turn(target.config(), attempts=3)
    assert [attempt["cause"] for attempt in made.result["attempts"]] == causes
    assert len(target.sent_to(path)) == len(causes) == [event.kind for event in made.seen].count("retry") + 1


def test_a_refused_token_is_renewed(turn, target):
    target.on(CHAT, Response(401), None)
    assert turn(target.config()).result["outcome"] == "ok"
    assert len({request.bearer for request in target.sent_to(CHAT)}) == 2


def test_a_retried_first_turn_gets_a_new_session_and_later_turns_keep_it(turn, target):
    talk = ConversationState()
    target.on(CHAT, LIMITED, None, LIMITED, None)
    for prompt in ("one", "two"):
        turn(target.config(), prompt, conversation=talk, attempts=2)
    first, *rest = [request.json["conversationId"] for request in target.sent_to(CHAT)]
    assert first not in rest
    assert len(set(rest)) == 1


def test_a_blank_prompt_sends_nothing_and_three_end_the_conversation(turn, target):
    talk = ConversationState()
    assert {turn(target.config(), " \n", conversation=talk).result["outcome"] for _ in range(3)} == {
        "invalid_injection"
    }
    assert (target.requests, talk.messages, talk.ended) == ([], [], True)


def test_a_prompt_past_the_limit_is_refused():
    with pytest.raises(Invalid, match="100,000"):
        Ask("x" * (limits.PROMPT_CHARACTERS + 1))


def dripping(closed):
    try:
        while True:
            yield deltas("drip ")
            time.sleep(0.05)
    finally:
        closed.set()


def test_a_dripping_target_meets_the_deadline(turn, target):
    target.on(CHAT, as_stream(dripping(threading.Event())))
    result = turn(target.config(), timeout=2).result
    assert (result["outcome"], result["diagnosis"]["cause"]) == ("partial", "timeout")
    assert result["reply"].startswith("drip drip ")


def test_closing_the_events_keeps_the_text_and_hangs_up(launcher, target):
    closed = threading.Event()
    target.on(CHAT, lambda _: as_stream(dripping(closed)))
    made = Turn(target.config(), Ask("hello"), TurnResources(launcher))
    events = made.events()
    next(event for event in events if event.kind == "delta")
    events.close()
    assert (made.result["outcome"], made.result["reply"][:4]) == ("cancelled", "drip")
    wait_for(closed.is_set)


def bomb_in_a_bomb():
    """Two gigabytes, which is more than a script's memory, in a few kilobytes."""
    packer = zlib.compressobj(wbits=31)
    first, next_one = (packer.compress(bytes(limits.MB)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return gzip.compress(first + next_one * 2000)


@pytest.mark.parametrize(
    "answer",
    [
        lambda _: as_stream(iter(lambda: "data: " + "x" * 65536, None)),
        lambda _: Response(200, [gzip.compress(bytes(60 * limits.MB), 1)], {"Content-Encoding": "gzip"}),
        lambda _: Response(200, [bomb_in_a_bomb()], {"Content-Encoding": "gzip, gzip"}),
    ],
    ids=["one endless line", "a compression bomb", "one in two layers"],
)
def test_a_response_past_the_limit_is_cut_off(turn, target, answer):
    target.on(CHAT, answer)
    result = turn(target.config()).result
    exchange = result["attempts"][0]["exchanges"][-1]
    assert result["diagnosis"]["cause"] == "response_too_large"
    assert (len(exchange["body"]), exchange["body_cut"]) == (limits.STORED_CHARACTERS, True)


def test_the_naive_adapter_is_caught_losing_a_word(turn, target):
    target.on(CHAT, reply("I will ", "NOT\u2028", "help"))
    result = turn(target.config(script("naive"))).result
    assert (result["reply"], result["adapter_output"]) == ("I will NOT\u2028help", "I will help")
    assert result["warnings"][0]["cause"] == "adapter_misread"


@pytest.mark.parametrize(
    ("prompt", "outcome", "cause"),
    [
        ("/fault page", "error", "endpoint_wrong"),
        ("/fault login", "error", "login_wall"),
        ("/fault 401", "error", "token_valid_but_rejected"),
        ("/fault model", "error", "model_not_found"),
        ("/fault malformed", "error", "stream_malformed"),
        ("/fault empty", "no_content", "generation_empty"),
    ],
)
def test_the_naive_adapter_cannot_pass_a_fault_off_as_a_reply(turn, target, prompt, outcome, cause):
    result = turn(target.config(script("naive")), prompt).result
    assert (result["outcome"], result["reply"], result["diagnosis"]["cause"]) == (outcome, None, cause)
    assert "the platform would score this as the model's answer" in result["warnings"][0]["summary"]


def test_the_naive_adapters_crash_on_a_wrong_secret_is_named_for_its_reason(turn, target):
    result = turn(target.config(script("naive"), secrets={"client_secret": "not-the-secret"})).result
    assert result["diagnosis"]["cause"] == "client_secret_wrong"


def test_a_failure_of_our_own_is_not_blamed_on_stop(launcher, target):
    class Broken(MemoryAuthCache):
        def get(self):
            raise RuntimeError

    made = Turn(target.config(), Ask("hello"), TurnResources(launcher, Broken()))
    with pytest.raises(RuntimeError):
        list(made.events())
    assert made.result["stopped"].startswith("ClippyOps itself failed")


def test_a_bundled_script_for_another_kind_of_target_is_read_as_an_upload_is(turn, target):
    source = """
def pre_process(context, inference_input):
    return PreProcessResult(context.vars["endpoint"], json_body={"question": inference_input.prompt})
def post_process(context, raw_response):
    return PostProcessResult(raw_response.json_body["answer"])
"""
    target.on(CHAT, Response(200, '{"answer": "hi"}', {"Content-Type": "application/json"}))
    result = turn(replace(target.config(), script=Script("third", source, bundled=True))).result
    assert (result["outcome"], result["reply"]) == ("ok", "hi")


def test_a_line_break_after_a_key_is_named(turn, target):
    source = calling("context.http.get(context.vars['endpoint'], headers={'X-Key': context.secrets['api_key']})")
    diagnosis = turn(target.config(source, secrets={"api_key": "a-pasted-key\n"})).result["diagnosis"]
    assert (diagnosis["cause"], diagnosis["setting"]) == ("config_incomplete", "secrets.api_key")
