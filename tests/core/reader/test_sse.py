import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from probes.core.reader.frames import Events
from probes.core.wire.exchange import Exchange
from probes.core.wire.live_exchange import LiveExchange
from probes.core.wire.redaction import LiveRedactor, Redactor

SECRET = "s3cr3t-s3cr3t-value"


def plain(frames):
    return [(frame.name, frame.data) for frame in frames]


def cut(data, places):
    edges = sorted({0, len(data), *(place % (len(data) + 1) for place in places)})
    return [data[start:end] for start, end in itertools.pairwise(edges)]


@pytest.mark.parametrize(
    ("stream", "events"),
    [
        ("data: a\ndata: b\n\n", [("message", "a\nb")]),
        ("event: x\rdata:a\r\r", [("x", "a")]),
        ("\ufeffdata: a\r\n\r\n", [("message", "a")]),
        (": comment\nid: 1\nretry: 5\ndata:  two spaces\n\n", [("message", " two spaces")]),
        ("data\n\n", [("message", "")]),
        ("data: a\u2028b\x0b\x85c\n\n", [("message", "a\u2028b\x0b\x85c")]),
        ("data: never finished\n", []),
    ],
)
def test_it_follows_the_standard(stream, events):
    assert plain(Events().feed(stream)) == events


def test_it_keeps_an_event_without_data_which_is_how_some_servers_end():
    assert plain(Events().feed("event: end\n\ndata: a\n\n")) == [("end", ""), ("message", "a")]


def test_it_keeps_the_unfinished_frame():
    decoder = Events()
    decoder.feed('data: a\n\nevent: delta\ndata: {"cont')
    assert decoder.unfinished == 'event: delta\ndata: {"cont'


@given(st.text("dat:evn x\r\n\ufeff\u2028"), st.lists(st.integers(0, 999)))
def test_no_chunking_changes_the_events(stream, places):
    decoder = Events()
    assert plain(event for piece in cut(stream, places) for event in decoder.feed(piece)) == plain(
        Events().feed(stream)
    )


@given(
    st.lists(st.text(), min_size=1),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.booleans(),
    st.lists(st.integers(0, 9999)),
)
def test_no_chunking_changes_the_reply(pieces, line_end, escaped, places):
    frames = [f"event: delta{line_end}data: {json.dumps({'content': it}, ensure_ascii=escaped)}" for it in pieces]
    stream = "".join(frame + line_end * 2 for frame in frames).encode()
    capture = LiveExchange(Exchange(hook="pre_process"), "hello", "clippy")
    capture.respond(200, [("Content-Type", "text/event-stream")])
    live = "".join(capture.feed(chunk, 1)[0] for chunk in cut(stream, places))
    assert live == capture.redacted(Redactor({})).reading.text == "".join(pieces)


@given(st.lists(st.sampled_from([SECRET, SECRET[:7], SECRET[:2], "a ", "ey"])), st.lists(st.integers(0, 999)))
def test_no_chunking_lets_a_secret_through_or_garbles_the_rest(parts, places):
    redactor, text = Redactor({"key": SECRET}), "".join(parts)
    live = LiveRedactor(redactor)
    shown = "".join(map(live.feed, cut(text, places))) + live.finish(cut=False)
    assert shown == text.replace(SECRET, "[redacted]")
