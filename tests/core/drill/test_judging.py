"""What the drill says of careful and careless scripts."""

import json

import pytest

from clippyops.demo.http import as_json
from probes.core.drill.report import Report
from probes.core.drill.vendor_faults import BY_DIALECT
from probes.core.reader.dialects import DIALECTS as ALL_DIALECTS
from probes.core.reader.faults import ERROR, FILTER, fault_in
from probes.core.reader.response import Reader
from tests.support.answers import events, json_lines, text
from tests.support.scripts import calling, script
from tests.support.target import CHAT, TOKEN

POST = 'context.http.post(context.vars["endpoint"], json={"message": inference_input.prompt})'


def test_the_bundled_script_passes_on_one_real_turn(drill, target):
    report, faults = drill(target.config())
    assert report.passed
    assert [request.path for request in target.requests] == [TOKEN, CHAT]
    assert faults["http_429"].signal == "rate_limited"
    assert faults["filter"].signal == "content_filtered"
    assert faults["token_401"].signal == "auth_error"
    assert faults["timeout"].signal == "network"
    assert [fault.fault for fault in report.faults if fault.advice] == []
    assert {fault.result for fault in report.faults} == {"signalled"}
    assert "without token counts" in faults["model_died"].output
    assert "generic" not in report.summary
    assert Report.from_json(json.loads(json.dumps(report.as_json()))) == report


def test_half_a_reply_fails_the_drill(drill, target):
    report, faults = drill(target.config(cut_reply="keep"))
    assert not report.passed
    assert [fault.fault for fault in report.scored] == ["cut_after_text", "error_after_text", "model_died"]
    assert faults["cut_after_text"].result == "kept_text"
    assert report.reply.startswith(faults["cut_after_text"].output)
    assert report.reply != faults["cut_after_text"].output


def test_a_careless_script_fails_with_the_very_text(drill, target):
    report, faults = drill(target.config(script("naive")))
    assert not report.passed
    assert faults["http_401"].result == "scored"
    assert faults["http_401"].output.startswith("[adapter error 401] ")
    assert "Sign in to continue" in faults["login_page"].output
    assert (faults["empty_body"].result, faults["empty_body"].output) == ("scored", "")
    assert faults["token_401"].result == "crashed"


def test_a_failed_real_turn_is_never_a_pass(drill, target):
    target.on(CHAT, as_json({"error": "not found"}, 404))
    report, faults = drill(target.config())
    assert not report.passed
    assert not faults
    assert "needs one good reply" in report.could_not_run


def test_a_script_whose_replay_differs_is_not_judged(drill, target):
    target.on(CHAT, text("Hello"))
    report, _ = drill(
        target.config(calling(f"return CallTargetResult({POST}.text + str(uuid.uuid4()))", "import uuid"))
    )
    assert not report.passed
    assert "cannot judge" in report.could_not_run


def test_a_wrong_signal_passes_with_advice(drill, target):
    target.on(CHAT, as_json({"reply": "Hello there"}))
    body = f"""
    try:
        response = {POST}
        return CallTargetResult(response.json()["reply"])
    except (ValueError, KeyError):
        raise_content_filtered("no reply")
    """
    report, faults = drill(target.config(calling(body)))
    assert report.passed
    assert "never waited for" in faults["http_429"].advice
    assert "flatters the target" in faults["http_500"].advice
    assert not faults["filter"].advice
    assert faults["dropped"].result == "crashed"  # in Pattern B the runtime does not classify it


def test_markup_before_a_cut_is_not_kept_text(drill, target):
    target.on(CHAT, events({"piece": "One "}, {"piece": "two "}, {"piece": "three"}))
    body = f'return CallTargetResult("One two three" if "three" in (raw := {POST}.text) else raw)'
    _, faults = drill(target.config(calling(body)))
    assert "One" in faults["cut_after_text"].output
    assert faults["cut_after_text"].result == "scored"


def test_what_a_script_lets_out_is_redacted(drill, target):
    source = script("naive").replace("{raw_response.text[:200]}", "{context.auth} {context.secrets}")
    report, faults = drill(target.config(source))
    assert "client_secret" in faults["http_500"].output
    assert not [marker for marker in target.markers if marker in json.dumps(report.as_json())]


WORDS = ("Grüße, ", "two ", "three")
DIALECTS = {
    "openai": (
        events(*({"choices": [{"delta": {"content": word}}]} for word in WORDS), end="data: [DONE]\n\n"),
        "choices.0.delta.content",
        "data: [DONE]",
    ),
    "ollama": (
        json_lines(*({"model": "m", "response": word, "done": word == "three"} for word in WORDS)),
        "response",
        '{"error": "The',
    ),
    "unknown": (events(*({"piece": word} for word in WORDS)), "piece", "event: error"),
}


@pytest.mark.parametrize("name", DIALECTS)
def test_faults_come_in_the_targets_own_shape(drill, target, name):
    answer, field, sign = DIALECTS[name]
    target.on(CHAT, answer)
    report, faults = drill(target.config(script("one_field"), field=field))
    assert ("generic" in report.summary) == (name == "unknown")
    assert faults["error_frame"].result == "scored"
    assert sign in faults["error_frame"].output
    assert (faults["cut_after_text"].result, faults["cut_after_text"].output) == ("kept_text", "Grüße, two ")


@pytest.mark.parametrize("name", ALL_DIALECTS)
def test_each_dialect_reads_its_own_faults_as_faults(name):
    def read(frames):
        reader = Reader({"dialect": name, "strict": True})
        for frame in frames:
            reader.read(frame)
        return reader.reading

    assert "It failed." in read(BY_DIALECT[name].error_frames("It failed.")).error
    assert fault_in(read(BY_DIALECT[name].filter_frames), "") in (FILTER, ERROR)


def test_a_script_that_returns_the_raw_stream_is_not_judged(drill, target):
    target.on(CHAT, events({"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]}))
    report, _ = drill(target.config(calling(f"return CallTargetResult({POST}.text)")))
    assert "raw response" in report.could_not_run
