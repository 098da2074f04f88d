"""Captures of unusual size give a script that fits and is right. `make bench` times them."""

import json

import pytest

from probes.core.capture.code import expressions
from probes.core.capture.draft import Draft
from probes.core.capture.formats.captured import Response
from probes.core.capture.request.blueprint import Role
from probes.core.config import script_size

PROMPT = "What can you do?"


def draft_of(body, answer):
    capture = Draft.from_text(f"curl https://h.example/ask --json '{json.dumps(body)}'", PROMPT).capture
    return Draft(capture, PROMPT, answer=Response(200, (), answer))


@pytest.mark.parametrize("filler", ["\\", '\\"', "[]", "\n", "ÀÂ'\\\"\0\ud83d "])
def test_a_text_full_of_awkward_characters_is_written_whole_and_short(filler):
    text = filler * 1_000
    code = expressions.literal(text)
    assert eval(code) == text
    assert not set(code) & set("\\[]")
    assert len(code) < 6 * len(text)


def test_a_body_of_backslashes_gives_a_script_that_fits():
    draft = draft_of({"question": PROMPT + " " + "\\" * 34_000}, '{"answer": "I can help."}')
    assert script_size.fits(draft.script)


@pytest.mark.parametrize("place", [0, 2_500])
def test_a_conversations_id_is_found_at_either_end_of_a_long_stream(place):
    frames = ['data: {"answer": " word"}\n\n'] * 2_500
    frames.insert(place, 'data: {"conversation_id": "c-1234"}\n\n')
    parts = draft_of({"question": PROMPT}, "".join(frames)).blueprint.parts
    assert Role.CARRIED in [part.role for part in parts]
