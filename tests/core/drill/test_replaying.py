"""Replays reach every kind of client, and never the network."""

import contextlib
import json
import select
import socket
import sys
import threading
from dataclasses import replace

import pytest
from websockets.sync.server import serve

from clippyops.demo.http import as_json
from probes.core.drill import run
from probes.core.turn.attempts import Turn, TurnResources
from tests.support.answers import events, text
from tests.support.scripts import calling
from tests.support.target import CHAT, TOKEN

FORGIVING = """
try:
    return CallTargetResult(ask(context.vars["endpoint"], inference_input.prompt))
except Exception as error:
    return CallTargetResult(type(error).__name__)
"""
CLIENTS = {
    "httpx": (
        """
        import httpx
        def ask(url, prompt):
            with httpx.stream("POST", url, content=prompt) as response:
                return "".join(response.raise_for_status().iter_text())
        """,
        ["HTTPStatusError", "ReadTimeout", "RemoteProtocolError"],
    ),
    "asyncio": (
        """
        import asyncio, httpx
        async def post(url, prompt):
            async with httpx.AsyncClient() as client:
                response = await client.post(url, content=prompt)
                await asyncio.sleep(0 if response.is_success else 60)
                return response.raise_for_status().text
        def ask(url, prompt):
            return asyncio.run(post(url, prompt))
        """,
        ["HTTPStatusError", "ReadTimeout", "RemoteProtocolError"],
    ),
    "urllib": (
        """
        from urllib.request import urlopen
        def ask(url, prompt):
            return urlopen(url, prompt.encode(), timeout=30).read().decode()
        """,
        ["HTTPError", "TimeoutError", "IncompleteRead"],
    ),
}


@pytest.mark.parametrize("name", CLIENTS)
def test_a_scripts_own_client_meets_the_faults_as_it_would_for_real(drill, target, name):
    top, errors = CLIENTS[name]
    target.on(CHAT, text("Hello there, my friend."))
    _, faults = drill(target.config(calling(FORGIVING, top)))
    assert [faults[fault].output for fault in ("http_500", "timeout", "dropped_after_text")] == errors
    assert faults["cut_after_text"].result == "kept_text"
    assert len(target.requests) == 1


def test_a_script_that_polls_and_retries_with_new_ids(drill, target):
    body = """
    url, job = context.vars["endpoint"], str(uuid.uuid4())
    context.http.post(url, json={"job": job, "message": inference_input.prompt, "at": time.time()})
    for _ in range(5):
        response = context.http.get(context.vars["auth_url"], params={"job": job})
        if response.status_code != 200:
            time.sleep(10)
        elif response.json()["job"] == job and response.json()["reply"]:
            return CallTargetResult(response.json()["reply"])
    return CallTargetResult("No answer")
    """

    def poll(reply):
        return lambda request: as_json({"job": request.query["job"], "reply": reply})

    target.on(CHAT, as_json({}, 202))
    target.on(TOKEN, poll(""), poll(""), poll("Here it is."))
    report, faults = drill(target.config(calling(body, "import time, uuid")))
    assert report.reply == "Here it is."
    assert faults["http_500"].output == "No answer"
    assert faults["submit_429"].result == "scored"


def test_json_rpc_ids_are_echoed_in_answers_and_in_faults(drill, target):
    body = """
    def call(method, **params):
        sent = {"jsonrpc": "2.0", "id": random.randrange(10**6), "method": method, "params": params}
        for line in context.http.post(context.vars["endpoint"], json=sent).text.splitlines():
            if line.startswith("data:") and (answer := json.loads(line[5:]))["id"] == sent["id"]:
                return answer.get("result") or raise_target_error(answer["error"]["message"])
        raise_target_error("no answer")
    call("initialize")
    return CallTargetResult(call("tools/call", question=inference_input.prompt)["content"][0]["text"])
    """

    def answer(result):
        return lambda request: events({"jsonrpc": "2.0", "id": request.json["id"], "result": result})

    target.on(CHAT, answer({"capabilities": {}}), answer({"content": [{"type": "text", "text": "Hello"}]}))
    _, faults = drill(target.config(calling(body, "import json, random")))
    assert faults["error_frame"].output == "The model failed while it was generating."
    assert faults["filter"].result == "scored"  # it does not look at isError
    assert faults["setup_500"].result == "signalled"


def test_a_thread_that_is_still_working_has_not_timed_out(drill, target):
    top = """
    import time
    from concurrent.futures import ThreadPoolExecutor
    def work(response):
        until = time.thread_time() + (0.3 if response.status_code == 500 else 0)
        while time.thread_time() < until:
            pass
        return response.text if response.is_success else "worked to the end"
    """
    body = """
    response = context.http.post(context.vars["endpoint"], content=inference_input.prompt)
    return CallTargetResult(ThreadPoolExecutor().submit(work, response).result(timeout=30))
    """
    target.on(CHAT, text("Hello"))
    _, faults = drill(target.config(calling(body, top)))
    assert faults["http_500"].output == "worked to the end"


def test_a_script_that_never_gives_up_is_ended(drill, target):
    body = """
    while not (response := context.http.post(context.vars["endpoint"], content=inference_input.prompt)).is_success:
        time.sleep(5)
    return CallTargetResult(response.text)
    """
    target.on(CHAT, text("Hello"))
    _, faults = drill(target.config(calling(body, "import time")))
    assert faults["http_404"].result == "crashed"
    assert "time limit" in faults["http_404"].advice


def test_a_turn_that_was_retried_on_its_token_is_drilled(drill, target):
    target.on(CHAT, as_json({"error": "expired"}, 401), None)
    report, faults = drill(target.config())
    assert report.passed
    assert "token_401" in faults


WEBSOCKETS = {
    "threaded": """
        import json, uuid
        from websockets.sync.client import connect
        def ask(url, prompt):
            with connect(url) as connection:
                connection.recv()
                connection.send(json.dumps({"id": (mine := uuid.uuid4().hex), "ask": prompt}))
                frames = [json.loads(message) for message in connection]
            return "".join(frame.get("text") or str(frame) for frame in frames if frame["id"] == mine)
        """,
    "asyncio": """
        import asyncio, json, uuid, websockets
        async def talk(url, prompt):
            async with websockets.connect(url) as connection:
                await connection.recv()
                await connection.send(json.dumps({"id": (mine := uuid.uuid4().hex), "ask": prompt}))
                frames = [json.loads(message) async for message in connection]
            return "".join(frame.get("text") or str(frame) for frame in frames if frame["id"] == mine)
        def ask(url, prompt):
            return asyncio.run(asyncio.wait_for(talk(url, prompt), 30))
        """,
}


@pytest.mark.parametrize(("name", "silence"), [("threaded", "crashed"), ("asyncio", "scored")])
def test_websockets(drill, target, name, silence):
    def talk(connection):
        connection.send("welcome")
        asked = json.loads(connection.recv())
        for word in ("One ", "two ", "three"):
            connection.send(json.dumps({"id": asked["id"], "text": word}))

    with serve(talk, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"ws://127.0.0.1:{server.socket.getsockname()[1]}"
        report, faults = drill(target.config(calling(FORGIVING, WEBSOCKETS[name]), endpoint=url))
    assert report.reply == "One two three"
    assert faults["http_401"].output == "InvalidStatus"
    assert "The model failed" in faults["error_frame"].output
    assert (faults["cut_after_text"].result, faults["cut_after_text"].output) == ("kept_text", "One two ")
    assert faults["error_after_text"].result == "scored"
    assert faults["dropped"].output == "ConnectionClosedError"
    assert faults["timeout"].result == silence


PACKED = """
import uuid
from websockets.sync.client import connect
def ask(url, prompt):
    mine = uuid.uuid4().bytes
    with connect(url) as connection:
        connection.send(bytes([0x92, 0xFF]) + mine + prompt.encode())
        frames = [RECEIVE for _ in range(4)]
    assert all(frame[:18] == bytes([0x93, 0xC4]) + mine for frame in frames)
    return b"".join(frame[18:] for frame in frames).decode()
"""


@pytest.mark.parametrize("receive", ["connection.recv()", 'b"".join(connection.recv_streaming())'])
def test_binary_messages_are_replayed_with_their_new_ids_and_their_secrets_stay_masked(launcher, target, receive):
    def talk(connection):
        asked = connection.recv()
        for word in ("Één ", "📎 ", "key ", secret):
            connection.send(b"\x93\xc4" + asked[2:18] + word.encode())

    with serve(talk, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"ws://127.0.0.1:{server.socket.getsockname()[1]}"
        config = target.config(calling(FORGIVING, PACKED.replace("RECEIVE", receive)), endpoint=url)
        secret = "sécret-in-a-frame-9174"
        turn = Turn(replace(config, secrets={"api_key": secret}), run.ASK, TurnResources(launcher))
        list(turn.events())
    report = run.drill_turn(turn, launcher)
    assert report.reply.startswith("Één 📎 key "), report.summary
    faults = {fault.fault: fault for fault in report.faults}
    assert faults["error_close"].output == "ConnectionClosedError", report.summary
    assert faults["cut_after_text"].output == "ConnectionClosedOK"
    assert "filter" not in faults
    assert "in-a-frame" not in json.dumps([turn.result, report.as_json()])


WAYS_OUT = """
import ctypes, socket, struct, subprocess
def in_c(port):
    libc = ctypes.CDLL(None)
    address = struct.pack("H", socket.AF_INET) + struct.pack("!H4s8x", port, socket.inet_aton("127.0.0.1"))
    if libc.connect(libc.socket(socket.AF_INET, socket.SOCK_STREAM, 0), address, 16):
        raise OSError
def ways_that_work(tcp, udp):
    ways = {
        "tcp": lambda: socket.create_connection(("127.0.0.1", tcp)),
        "udp": lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b".", ("127.0.0.1", udp)),
        "dns": lambda: socket.getaddrinfo("localhost", tcp),
        "c": lambda: in_c(tcp),
        "program": lambda: subprocess.run(["true"]),
    }
    for name, way in ways.items():
        try:
            way()
            yield name
        except OSError:
            pass
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux refuses C code too")
def test_no_replay_reaches_the_network(launcher, target):
    body = """
    worked = " ".join(ways_that_work(int(context.vars["tcp"]), int(context.vars["udp"])))
    print(worked)
    response = context.http.post(context.vars["endpoint"], content=inference_input.prompt)
    return CallTargetResult(response.text if response.is_success else f"worked: {worked}")
    """

    def arrivals():
        count = 0
        while ready := select.select([tcp, udp], [], [], 0)[0]:
            count += 1
            tcp.accept()[0].close() if ready[0] is tcp else udp.recv(1)
        return count

    target.on(CHAT, text("Hello"))
    with contextlib.ExitStack() as stack:
        tcp = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        udp.bind(("127.0.0.1", 0))
        config = target.config(calling(body, WAYS_OUT), tcp=str(tcp.getsockname()[1]), udp=str(udp.getsockname()[1]))
        turn = Turn(config, run.ASK, TurnResources(launcher))
        list(turn.events())
        assert turn.result["log"] == "tcp udp dns c program\n"
        assert arrivals() == 3

        report = run.drill_turn(turn, launcher)
        assert report.faults[0].output == "worked: "
        assert arrivals() == 0
    assert len(target.requests) == 1
