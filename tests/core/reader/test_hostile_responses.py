"""Whatever a target sends, the scorer gets text or a signal, and a signal's message gives no secret away."""

import json
from contextlib import suppress
from types import SimpleNamespace
from urllib.parse import quote_plus

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from probes.core import reader
from probes.core.reader.dialects import DIALECTS
from probes.core.reader.injected import Signal
from probes.core.targets import bundled
from tests.core.reader.test_dialects import STREAMS
from tests.exports import platform_runtime

CONTEXT = SimpleNamespace(vars={})
KEY = "sk-0123456789abcdefghijklmnopqrstuvwxyz"


def response(body, status=200, content_type="application/json"):
    return SimpleNamespace(status_code=status, text=body, headers={"content-type": content_type})


def with_value(value, choose, other):
    """Return a frame in which one value, at any depth, is another."""
    if not (value and isinstance(value, dict | list)) or choose(range(4)) == 0:
        return other
    changed = value.copy()
    key = choose(list(value) if isinstance(value, dict) else range(len(value)))
    changed[key] = with_value(value[key], choose, other)
    return changed


FRAMES = [
    frame if isinstance(frame, tuple) else ("message", frame)
    for _, _, frames, endings in STREAMS.values()
    for frame in (*frames, *(frame for ending in endings.values() for frame in ending))
]
ODD = [None, True, -1, 1e999, "", "\ud83d", "²", [], [None], [[]], {}, {"type": []}, [{"type": "x_call"}], {"error": 1}]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.randoms(use_true_random=True))
def test_a_damaged_response_gives_text_or_a_signal(random):
    frames = [(name, with_value(data, random.choice, random.choice(ODD))) for name, data in random.sample(FRAMES, 3)]
    stream = "".join(f"event: {name}\ndata: {json.dumps(data)}\n\n" for name, data in frames)
    bodies = (stream, stream[: random.randrange(len(stream))], json.dumps(frames[0][1]))
    for reply in ({}, {"text": ["choices", ..., "delta"]}, {"dialect": random.choice(list(DIALECTS)), "strict": True}):
        for body in bodies:
            with suppress(Signal):
                assert reader.output(CONTEXT, response(body), reply).strip()


@pytest.mark.parametrize("start", ['{"error": ', '{"success": false, "code": '])
def test_an_error_of_any_depth_is_signalled(start):
    for depth in (*range(800, 1000, 3), 100_000):
        with pytest.raises(Signal):
            reader.output(CONTEXT, response(start + "[" * depth + "1" + "]" * depth + "}"), {})


@pytest.mark.parametrize("shape", ['{"error": "%s"}', '{"blocked": true, "why": "%s"}', '{"reply": "%s'])
@pytest.mark.parametrize("status", [200, 500])
def test_a_message_holds_a_key_whole_or_not_at_all_since_half_of_one_cannot_be_masked(shape, status):
    for words in range(70):
        with pytest.raises(Signal) as signal:
            reader.output(CONTEXT, response(shape % f"{'word ' * words}{KEY}{' word' * words}", status), {})
        masked = str(signal.value).replace(KEY, "")
        assert KEY[:6] not in masked
        assert KEY[-6:] not in masked


@pytest.mark.parametrize("body", [json.dumps({"accessToken": KEY}), f"access_token={KEY}&scope=chat"])
def test_a_token_in_an_unexpected_place_is_not_quoted(body):
    with pytest.raises(Signal, match="access_token") as signal:
        reader.check_sign_in(CONTEXT, response(body), "access_token")
    assert KEY not in str(signal.value)


@pytest.mark.parametrize("secret", ["an odd/secret+value", "Mk7pw9x"])
@pytest.mark.parametrize(
    ("path", "status", "body"),
    [
        ("/token", 401, '{"error": "%s"}'),
        ("/token", 200, '{"error": "%s"}'),
        ("/chat", 403, "%s"),
        ("/chat", 500, "%s"),
        ("/chat", 200, 'event: error\ndata: {"message": "%s"}\n\n'),
        ("/chat", 200, 'event: delta\ndata: {"content": "%s"}\n\n'),
    ],
)
def test_on_the_platform_a_signal_names_an_echoed_secret_or_token(secret, path, status, body):
    def answer(request):
        if request.url.path != path:
            return httpx.Response(200, json={"access_token": KEY, "expires_in": 300})
        return httpx.Response(status, text=body % f"{secret} {quote_plus(secret)} {KEY * (path == '/chat')}")

    keys = {
        "VAR": {"auth_url": "http://sso.test/token", "endpoint": "http://app.test/chat"},
        "SECRET": {"client_id": "me", "client_secret": secret},
    }
    with httpx.Client(transport=httpx.MockTransport(answer)) as http, pytest.raises(platform_runtime.Signal) as signal:
        platform_runtime.turn(bundled.load("clippy").source, keys, "Hi", http)
    message = signal.value.args[1]
    assert "[leaked secret: client_secret]" in message
    assert [part for part in (secret, quote_plus(secret), KEY) if part in message] == []
