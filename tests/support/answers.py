"""Responses in other vendors' dialects, and a script that trusts whatever it is given."""

import json

from clippyops.demo.http import Response, as_stream
from tests.support.scripts import script
from tests.support.target import CHAT


def events(*frames, end=""):
    """Each frame is a JSON value, or a pair of an event's name and one."""
    named = [frame if isinstance(frame, tuple) else ("", frame) for frame in frames]
    lines = [(f"event: {name}\n" if name else "") + f"data: {json.dumps(data)}\n\n" for name, data in named]
    return as_stream("".join(lines) + end)


def json_lines(*frames, end="", label="application/x-ndjson"):
    return Response(200, "".join(json.dumps(frame) + "\n" for frame in frames) + end, {"Content-Type": label})


def text(body, label="text/plain"):
    return Response(200, body, {"Content-Type": label})


def ask(turn, target, answer, field="reply", **settings):
    """Return the result of one turn of a script that joins `field`, or else hands over the body."""
    target.on(CHAT, answer)
    return turn(target.config(script("one_field"), field=field, **settings)).result


def cause_of(result):
    return result["diagnosis"] and result["diagnosis"]["cause"]


def warnings_of(result):
    return [warning["cause"] for warning in result["warnings"]]
