"""A guard takes a filter's mark only from where the reply stands, never from a citation."""

import json

import pytest

from tests.core.guard.test_guard_code import FIELD, SSE, data, guarded, outcome
from tests.support.scripts import script


@pytest.mark.parametrize("mark", [{"filtered": True}, {"status": "blocked"}])
def test_a_citations_fields_do_not_make_a_reply_filtered(mark):
    new = guarded(FIELD, '{"reply": "Hi"}')
    assert outcome(new, json.dumps({"reply": "Hi", "citations": [{"title": "A ticket"} | mark]})) == "Hi"
    assert outcome(new, json.dumps({"reply": "Hi"} | mark)) == "content_filtered"


@pytest.mark.parametrize(
    "citation",
    [
        data(type="meta", sources=[{"status": "blocked"}]),
        data(type="citation", filtered=True),
        "event: source\n" + data(status="blocked"),
    ],
)
def test_a_citation_in_a_stream_does_not_make_it_filtered(citation):
    text, end = data(type="token", text="Hi"), data(type="complete")
    assert outcome(guarded(script("one_field"), text + end, SSE), text + citation + end, field="text") == "Hi"


def test_a_parent_of_the_reply_can_say_that_it_was_filtered():
    new = guarded(FIELD, '{"result": {"messages": [{"text": "Hi"}]}}')
    assert outcome(new, '{"result": {"messages": [{"text": "No", "blocked": true}]}}') == "content_filtered"
