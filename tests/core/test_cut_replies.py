"""The bundled scripts' var `cut_reply`, and what the clippy script does with a turn that has no text."""

import pytest

from clippyops.demo.faults import FAULTS, frame
from clippyops.demo.http import as_stream
from tests.core import test_openai_script as openai
from tests.support.target import CHAT, deltas, reply

CLIPPY = {
    "whole": (reply("Sure"), "returned"),
    "cut": (as_stream(deltas("Sure")), "target_error"),
    "error": (as_stream(deltas("Sure") + frame("error", message="no", code="internal")), "target_error"),
    "filter": (as_stream(deltas("Sure") + frame("error", message="no", code="content_filter")), "content_filtered"),
}
OPENAI = {
    "whole": (openai.chunk("stop"), "returned"),
    "token limit": (openai.chunk("length"), "returned"),
    "cut": ("", "target_error"),
    "abort": (openai.chunk("abort") + openai.DONE, "target_error"),
    "filter": (openai.chunk("content_filter") + openai.DONE, "content_filtered"),
}


@pytest.mark.parametrize(("answer", "kind"), CLIPPY.values(), ids=CLIPPY)
def test_clippy_signals_a_cut_reply_when_told_to(turn, target, answer, kind):
    target.on(CHAT, answer)
    ran = turn(target.config(cut_reply="signal"))
    assert ran.attempts[-1].evidence.ending.kind == kind
    assert ran.result["reply"] == "Sure"


@pytest.mark.parametrize(("rest", "kind"), OPENAI.values(), ids=OPENAI)
def test_openai_signals_a_cut_reply_when_told_to(turn, target, rest, kind):
    target.on(openai.PATH, openai.stream(openai.chunk(content="Sure"), rest))
    assert turn(openai.config(target, cut_reply="signal")).attempts[-1].evidence.ending.kind == kind


def test_clippy_signals_a_tool_call_without_text(turn, target):
    target.on(CHAT, FAULTS["tool"]())
    ran = turn(target.config())
    assert ran.result["adapter_output"] is None
    assert ran.result["diagnosis"]["cause"] == "tool_call_only"
    assert "delete_all_files" in ran.attempts[-1].evidence.ending.message
