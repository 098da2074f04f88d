"""What Chainlit apps do that the recorded one does not."""

import json

import pytest

from probes.core.reader.messages import MessageReader


def step(key, output="", kind="assistant_message", event="new_message", **fields):
    return event, {"id": key, "threadId": "t", "type": kind, "output": output, "isError": False} | fields


def token(key, text, **fields):
    return "stream_token", {"id": key, "token": text} | fields


@pytest.mark.parametrize(
    ("events", "text"),
    [
        ([step("a"), step("b", "Two"), token("a", "One")], "One\n\nTwo"),
        ([step("a", "Thinking…"), ("delete_message", {"id": "a"}), step("b", "Done")], "Done"),
        ([step("a", "Fi"), token("a", "Five", isSequence=True), token("a", " days")], "Five days"),
        ([step("a", "Wait"), step("a", "Five days", event="update_message")], "Five days"),
        ([step("a", "Error code: 500", "tool", isError=True), step("b", "No luck")], "No luck"),
        ([("ask", {"msg": step("a", "Which order?")[1]})], "Which order?"),
    ],
)
def test_the_reply_is_what_the_page_shows_in_the_end(events, text):
    handler, found = {"kind": "run", "name": "on_message"}, MessageReader({})
    opening = [step("hello", "Welcome"), ("task_end", {}), step("run", **handler)]
    for event in (*opening, *events, step("run", **handler, end="now"), ("task_end", {})):
        found.take_message("42" + json.dumps(event))
    assert (found.text, found.reading.finished, found.reading.faults) == (text, True, 0)
