"""From a HAR of a chat on a WebSocket to a script, which then talks to that chat."""

import contextlib
import json
import threading
import uuid
from dataclasses import asdict, replace

import pytest
from pydantic import TypeAdapter
from websockets import ConnectionClosed
from websockets.sync.server import serve

from probes.core.capture.draft import Draft
from probes.core.capture.formats.captured import Response
from probes.core.config.settings import Config
from probes.core.drill import run
from probes.core.scripts import check, keys
from probes.core.scripts.script import Script
from probes.core.turn.conversation import ConversationState

TYPED, KEY = "How long do returns take?", "sk-live-4f9a8b7c6d5e4f3a2b1c"
ID = "0b9d2f64-51c7-4e0a-8f3b-7a6c5d4e3f21"


def pieces(*prompts):
    return ["Five", " days.", "\nYou asked: ", " | ".join(prompts)]


def event(*arguments):
    return "42/help," + json.dumps(arguments)


def plain_reply(*prompts):
    return [*(json.dumps({"type": "delta", "text": it}) for it in pieces(*prompts)), '{"type":"done"}']


def plain_chat(socket, memory):
    """It wants a subprotocol and a key, and names the conversation itself."""
    assert (socket.subprotocol, json.loads(socket.recv())) == ("chat.v1", {"type": "auth", "token": KEY})
    memory[name := str(uuid.uuid4())] = []
    socket.send(json.dumps({"type": "ready", "chat": {"id": name}}))
    socket.send(json.dumps({"type": "delta", "text": "Welcome to the shop."}))
    asked = json.loads(socket.recv())
    memory[asked["conversation_id"]].append(asked["text"])
    for message in plain_reply(*memory[asked["conversation_id"]]):
        socket.send(message)


def socket_io_reply(*prompts):
    return [*(event("token", {"text": it}) for it in pieces(*prompts)), event("done", {"thread_id": ID})]


def socket_io_chat(socket, memory):
    assert socket.request.path == "/socket.io/?EIO=4&transport=websocket"
    socket.send('0{"sid":"new"}')
    assert json.loads(socket.recv().removeprefix("40/help,")) == {"token": KEY}
    socket.send('40/help,{"sid":"other"}')
    _, joined = json.loads(socket.recv().removeprefix("42/help,"))
    _, asked = json.loads(socket.recv().removeprefix("42/help,"))
    socket.send("2")
    assert socket.recv() == "3"
    memory.setdefault(joined["sessionId"], []).append(asked["text"])
    for message in socket_io_reply(*memory[joined["sessionId"]]):
        socket.send(message)


def entry(url, messages, **headers):
    sent = [{"name": name.replace("_", "-"), "value": value} for name, value in headers.items()]
    listed = [{"type": kind, "opcode": 1, "data": text} for kind, *texts in messages for text in texts]
    return {"request": {"method": "GET", "url": url, "headers": sent}, "_webSocketMessages": listed}


def plain_har(host):
    def asking(text):
        return "send", json.dumps({"type": "ask", "conversation_id": ID, "text": text})

    messages = [
        ("send", json.dumps({"type": "auth", "token": KEY})),
        ("receive", json.dumps({"type": "ready", "chat": {"id": ID}}), '{"type":"delta","text":"Welcome."}'),
        asking("An earlier question"),
        ("receive", *plain_reply("An earlier question")),
        ("send", '{"type":"ping"}', json.dumps({"type": "typing", "text": TYPED})),
        asking(TYPED),
        ("receive", *plain_reply(TYPED)),
    ]
    return [
        entry(
            f"ws://{host}/ws", messages, Upgrade="websocket", Sec_WebSocket_Key="abc", Sec_WebSocket_Protocol="chat.v1"
        )
    ]


def socket_io_har(host):
    """As Socket.IO's client does by default, it connects by polling."""

    def poll(answer, body="", session="&sid=Zx81kQ"):
        request = {"method": "POST" if body else "GET", "postData": {"mimeType": "text/plain", "text": body}}
        url = f"http://{host}/socket.io/?EIO=4&transport=polling{session}"
        return {"request": request | {"url": url}, "response": {"status": 200, "content": {"text": answer}}}

    messages = [
        ("send", "2probe"),
        ("receive", "3probe"),
        ("send", "5", event("join", {"sessionId": ID}), event("ask", {"text": TYPED})),
        ("receive", "2", *socket_io_reply(TYPED)),
    ]
    return [
        poll('0{"sid":"Zx81kQ"}', session=""),
        poll('40/help,{"sid":"a"}'),
        poll("ok", "40/help," + json.dumps({"token": KEY})),
        entry(f"ws://{host}/socket.io/?EIO=4&transport=websocket&sid=Zx81kQ", messages, Cookie=f"sticky={ID}"),
    ]


@pytest.fixture(params=[(plain_chat, plain_har), (socket_io_chat, socket_io_har)], ids=["plain", "socket_io"])
def draft(request):
    (chat, har), memory = request.param, {}

    def handle(socket):
        with contextlib.suppress(ConnectionClosed):
            chat(socket, memory)
            socket.recv()

    with serve(handle, "127.0.0.1", 0, select_subprotocol=lambda _, offered: next(iter(offered), None)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        entries = har(f"127.0.0.1:{server.socket.getsockname()[1]}")
        yield Draft.from_text(json.dumps({"log": {"entries": entries}}), TYPED)


def config_of(draft, source):
    script = Script("generated", source, keys.find(source))
    return Config(script, script.with_defaults(draft.vars, secret=False), draft.secrets)


def test_the_script_opens_the_chat_keeps_conversations_apart_and_passes_its_drill(draft, turn, launcher):
    sent = turn(config_of(draft, draft.sending_script), TYPED)
    answered = replace(draft, answer=Response(sent.verdict.main.status, (), sent.result["adapter_output"]))
    assert answered.replies.fields[0] == draft.replies.fields[0]
    draft = replace(draft, reply_field=draft.replies.fields[0].path)
    assert TypeAdapter(Draft).validate_json(json.dumps(asdict(draft))).script == draft.script  # as between two pages
    assert check.problems(draft.script) == []
    assert KEY in draft.secrets.values()
    assert not any(value in draft.script + str(draft.vars) for value in (KEY, ID, "An earlier question"))

    config, one = config_of(draft, draft.script), ConversationState()
    first = turn(config, "First", conversation=one, keep_traffic=True)
    assert (first.result["outcome"], first.result["reply"]) == ("ok", "".join(pieces("First")))
    assert turn(config, "Other").result["adapter_output"] == "".join(pieces("Other"))
    assert turn(config, 'A "second"', conversation=one).result["adapter_output"] == "".join(
        pieces("First", 'A "second"')
    )
    report = run.drill_turn(first, launcher)
    assert report.passed, [report.summary, *report.scored]
