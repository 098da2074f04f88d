"""WebSockets are tapped as HTTP is, with either of the package's clients."""

import contextlib
import json
import socket
import threading

import pytest
from websockets.sync.server import serve

from probes.core.turn import validation
from probes.core.turn.attempts import Turn, TurnResources
from tests.support.answers import cause_of
from tests.support.scripts import calling
from tests.support.target import SECRET

THREADED = calling(
    """
    headers = {"Authorization": "Bearer " + context.secrets["client_secret"]}
    with connect(context.vars["url"], additional_headers=headers) as connection:
        connection.send(json.dumps({"ask": inference_input.prompt}))
        pieces = []
        while not (frame := json.loads(connection.recv(timeout=float(context.vars["wait"])))).get("done"):
            pieces.append(frame["text"])
    return CallTargetResult("".join(pieces))
    """,
    "import json\nfrom websockets.sync.client import connect",
)
ASYNCIO = calling(
    "return CallTargetResult(asyncio.run(talk(context, inference_input.prompt)))",
    """
    import asyncio, json, websockets
    async def talk(context, prompt):
        headers = {"Authorization": "Bearer " + context.secrets["client_secret"]}
        async with websockets.connect(context.vars["url"], additional_headers=headers) as connection:
            await connection.send(json.dumps({"ask": prompt}))
            pieces, wait = [], float(context.vars["wait"])
            while not (frame := json.loads(await asyncio.wait_for(connection.recv(), wait))).get("done"):
                pieces.append(frame["text"])
            return "".join(pieces)
    """,
)
FORGIVING = calling(
    """
    pieces = []
    try:
        with connect(context.vars["url"]) as connection:
            connection.send(inference_input.prompt)
            pieces.extend(json.loads(message).get("text", "") for message in connection)
    except Exception as error:
        return CallTargetResult("".join(pieces) or f"Error: {error}")
    return CallTargetResult("".join(pieces))
    """,
    "import json\nfrom websockets.sync.client import connect",
)
TEXT = [{"text": "Step "}, {"text": "one"}]
either_client = pytest.mark.parametrize("source", [THREADED, ASYNCIO], ids=["threaded", "asyncio"])


@pytest.fixture
def config(target):
    """Serve `frames` after the first message, then close with `code`; with no code, stay silent."""
    with contextlib.ExitStack() as stack:

        def make(source, frames=(), code=1000, refusal=None, wait="20"):
            def handle(connection):
                with contextlib.suppress(Exception):
                    connection.recv()
                    for frame in frames:
                        connection.send(json.dumps(frame))
                    connection.close(code) if code else connection.recv()

            def check(connection, request):
                anonymous = source != FORGIVING and "Authorization" not in request.headers
                return connection.respond(refusal or 401, "No") if refusal or anonymous else None

            server = stack.enter_context(serve(handle, "127.0.0.1", 0, process_request=check))
            threading.Thread(target=server.serve_forever, daemon=True).start()
            return target.config(source, url=f"ws://127.0.0.1:{server.socket.getsockname()[1]}/chat", wait=wait)

        yield make


@either_client
def test_a_reply_is_recorded_without_its_secret(turn, config, source):
    result = turn(config(source, [*TEXT, {"done": True}], code=1011)).result
    (exchange,) = result["attempts"][0]["exchanges"]
    assert result["outcome"] == "ok"
    assert result["reply"] == "Step one"
    assert exchange["status"] == 101
    assert exchange["request_body"] == '{"ask": "hello"}\n'
    assert exchange["body"].splitlines()[0] == '{"text": "Step "}'
    assert SECRET[:11] not in json.dumps(result)


@either_client
@pytest.mark.parametrize(
    ("served", "cause"),
    [
        ({"frames": [{"type": "error", "message": "Too many requests"}]}, "rate_limited"),
        ({"refusal": 401}, "api_key_refused"),
        ({"refusal": 404}, "endpoint_wrong"),
        ({"frames": TEXT, "code": 1011}, "app_error"),
        ({"code": 4401}, "api_key_refused"),
        ({"code": 1000}, "stream_cut"),
        ({"code": None, "wait": "0.2"}, "timeout"),
    ],
)
def test_a_fault_that_crashes_the_script_is_the_targets(turn, config, source, served, cause):
    result = turn(config(source, **served)).result
    assert result["outcome"] == "error"
    assert cause_of(result) == cause


@pytest.mark.parametrize("source", [THREADED, ASYNCIO, FORGIVING], ids=["threaded", "asyncio", "forgiving"])
def test_a_refused_connection_is_the_targets(turn, target, source):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        result = turn(target.config(source, url=f"ws://127.0.0.1:{closed.getsockname()[1]}/", wait="1")).result
    assert cause_of(result) == "connection_refused"
    assert result["diagnosis"]["setting"] == "vars.url"


@pytest.mark.parametrize(
    ("served", "outcome", "reply"),
    [
        ({"frames": TEXT}, "ok", "Step one"),
        ({"frames": TEXT, "code": 1011}, "partial", "Step one"),
        ({"frames": [*TEXT, {"type": "error", "text": "It broke"}]}, "partial", "Step one"),
        ({"code": 1011}, "error", None),
        ({"refusal": 401}, "error", None),
    ],
)
def test_a_script_that_swallows_a_fault_cannot_pass_it_off(turn, config, served, outcome, reply):
    result = turn(config(FORGIVING, **served)).result
    assert result["outcome"] == outcome
    assert result["reply"] == reply


def test_a_known_dialect_is_live(turn, config):
    frames = [{"type": "response.output_text.delta", "delta": piece} for piece in ("Step ", "one:")]
    made = turn(config(FORGIVING, frames))
    assert [event.data["text"] for event in made.seen if event.kind == "delta"] == ["Step ", "one:"]
    assert cause_of(made.result) == "stream_cut"


def test_validation_tries_the_handshake_without_its_credential(launcher, config):
    validator = validation.Validator(
        Turn(config(THREADED, [*TEXT, {"done": True}]), validation.ASK, TurnResources(launcher))
    )
    list(validator.events())
    states = {check.name: check.state for check in validator.checks}
    assert validator.passed
    assert states["target"] == "passed"
    assert states["anonymous"] == "passed"
