"""A worker that is kept for further turns: who gets it, what it remembers, and when it ends."""

import contextlib
import json
import os
import signal
from dataclasses import replace

import pytest

from clippyops.demo.http import Response
from probes.core.config import limits
from probes.core.config.settings import Config
from probes.core.sandbox.launcher import Launcher
from probes.core.targets import bundled
from probes.core.turn.attempts import Ask, Turn, TurnResources
from tests.support.scripts import calling
from tests.support.site import descendants, is_running, wait_for
from tests.support.target import CHAT, TOKEN, reply
from tests.support.websocket_chat import WebSocketChat

# It runs the prompt as code, and answers with what that leaves in `found`.
OBEYS = calling(
    """
    scope = globals() | {"context": context, "found": None}
    exec(inference_input.prompt, scope)
    return CallTargetResult(json.dumps([os.getpid(), scope["found"]]))
    """,
    "import gc, json, os, socket, sys, tempfile, threading, time\nSEEN = []",
)


@pytest.fixture
def config(target, request):
    config = target.config(f"{OBEYS}# {request.node.name}, so that it gets no worker of another test\n")
    return replace(config, script=replace(config.script, generated=True))


@pytest.fixture
def ask(turn, config):
    def run(code="pass", config=config, revision=1):
        return json.loads(turn(config, code, around={"revision": revision}).result["adapter_output"])

    return run


@pytest.fixture
def pid(ask):
    return lambda *code, **options: ask(*code, **options)[0]


def test_a_worker_serves_further_turns_of_its_own_revision_and_no_other(pid):
    first, other = pid(revision=1), pid(revision=2)
    assert first != other
    assert [pid(revision=1), pid(revision=2), pid(revision=1)] == [first, other, first]
    assert len({first, other, pid(revision=None), pid(revision=None)}) == 4


def test_anyone_elses_script_gets_a_process_a_turn(pid, config):
    uploaded = replace(config, script=replace(config.script, generated=False))
    assert len({pid(), pid(config=uploaded), pid(config=uploaded)}) == 3


def test_the_script_is_executed_afresh(ask):
    first, _ = ask("SEEN.append(1); context.http.headers['X-User'] = 'ann'; context.vars['user'] = 'ann'")
    found = ask("found = [SEEN, context.http.headers.get('X-User'), context.vars.get('user')]")
    assert found == [first, [[], None, None]]


def test_no_cookie_token_or_text_is_sent_in_the_next_conversation(turn, target, launcher):
    target.on(CHAT, replace(reply("first answer"), headers=reply().headers | {"Set-Cookie": "user=ann"}), reply("next"))
    turn(target.config(), "first prompt", around={"revision": 1})
    worker = launcher._idle[-1].worker
    second = turn(target.config(), "second prompt", around={"revision": 1})
    assert launcher._idle[-1].worker is worker
    one, two = target.sent_to(CHAT)
    assert not any(request.headers["Cookie"] for request in target.requests)
    assert len(target.sent_to(TOKEN)) == 2
    assert one.bearer != two.bearer
    assert one.json["conversationId"] != two.json["conversationId"]
    assert second.verdict.reply == "next"
    assert "first prompt" not in two.body + json.dumps(second.result)
    assert "first answer" not in two.body + json.dumps(second.result)


def test_nothing_that_the_next_turn_can_reach_holds_a_cookie_a_token_a_secret_or_a_text(ask, config, target):
    target.on("/chat", Response(200, "answer-of-ann", {"Set-Cookie": "user=cookie-of-ann"}))
    chat = f"""
for _ in range(2):
    SEEN.append(context.http.post("{target.url}/chat", content="prompt-of-ann", headers={{"X-Token": "token-of-ann"}}))
"""
    search = """
gc.unfreeze()
seen, pending, texts, ending = set(), gc.get_objects(), [], "-".join(["", "of", "ann"])
while pending:
    if id(it := pending.pop()) not in seen:
        seen.add(id(it))
        pending += gc.get_referents(it)
        texts += [str(it)] if type(it) in (str, bytes) and ending in str(it) else []
found = [kind for kind in ("answer", "cookie", "prompt", "secret", "token") if kind + ending in " ".join(texts)]
"""
    anns = replace(config, secrets={"key": "secret-of-ann"})
    assert len(ask(chat + search, anns, revision=2)[1]) == 5  # the search does find them
    first, _ = ask(chat, anns)
    assert ask(search) == [first, []]


def test_no_connection_outlives_its_turn(ask, target):
    first, _ = ask(f"context.http.get('{target.url}/')")
    count = "found = sum(type(it) is socket.socket and it.family == socket.AF_INET and it.fileno() > 0 for it in gc.get_objects())"
    assert ask("gc.unfreeze()\n" + count) == [first, 0]


def test_each_turn_has_a_whole_log_of_its_own(turn, config):
    flood = f"print('x' * {limits.LOG_CHARACTERS + limits.REDACTION_MARGIN})"
    first, second = (turn(config, code, around={"revision": 1}).result for code in (flood, "print('second')"))
    assert first["adapter_output"] == second["adapter_output"]
    assert second["log"] == "second\n"


@pytest.mark.parametrize(
    "code",
    [
        "tempfile.mkstemp()",
        "threading.Thread(target=time.sleep, args=[60]).start()",
        "sys.left = socket.create_connection(('127.0.0.1', {port}))",
        "sys.modules['probes.core.config.limits'].KEPT_CPU_SECONDS = time.process_time()",
        "SEEN.append(type('Late', (), dict(__del__=lambda _: print('late')))())",
    ],
    ids=["a file", "a thread", "a connection", "its share of CPU", "a late word"],
)
def test_a_worker_that_is_not_as_good_as_new_ends(pid, target, code):
    first = pid(code.format(port=target.url.rpartition(":")[2]))
    assert pid() != first
    wait_for(lambda: not is_running(first))


@pytest.mark.parametrize(
    ("code", "timeout"),
    [
        ("time.sleep(60)", 0.3),
        ("1 / 0", 60),
        ("os._exit(3)", 60),
        ("sys.stdout._channel.say(b'forged')", 60),
        ("sys.stdout._channel.emit('end', kind='returned', output='forged')", 60),
    ],
    ids=["a time-out", "an exception", "an exit", "a forged line", "a forged end"],
)
def test_a_worker_is_discarded_after(pid, turn, config, code, timeout):
    first = pid()
    turn(config, code + "; time.sleep(0.1)", around={"revision": 1}, timeout=timeout)
    assert pid() != first
    wait_for(lambda: not is_running(first))


def test_a_worker_is_discarded_after_a_stop(pid, config, launcher):
    first = pid()
    stopped = Turn(config, Ask("time.sleep(60)"), TurnResources(launcher, revision=1))
    with contextlib.closing(stopped.events()) as events:
        next(events)
    wait_for(lambda: not is_running(first))
    assert pid() != first


def test_a_worker_that_was_killed_while_idle_costs_no_turn(pid):
    os.kill(first := pid(), signal.SIGKILL)
    wait_for(lambda: not os.path.exists(f"/proc/{first}") and not is_running(first))
    assert pid() != first


def test_the_runner_ends_an_idle_worker(pid, monkeypatch):
    monkeypatch.setattr(limits, "IDLE_SECONDS", 0.05)
    first = pid()
    wait_for(lambda: not is_running(first))
    assert pid() != first


def test_only_so_many_workers_stay_idle(config, monkeypatch):
    monkeypatch.setattr(limits, "IDLE_WORKERS", 2)
    monkeypatch.setattr(limits, "IDLE_SECONDS", 600)
    with contextlib.closing(Launcher()) as launcher:
        for revision in range(4):
            list(Turn(config, Ask("pass"), TurnResources(launcher, revision=revision)).events())
        wait_for(lambda: len(descendants(launcher.process.pid)) == 2)
        kept = descendants(launcher.process.pid)
    assert not any(map(is_running, kept))


def test_a_websocket_script_keeps_its_worker(turn, launcher):
    script, workers = bundled.load("websocket"), set()
    with WebSocketChat() as chat:
        chat.answers = [{"reply": "Good morning."}]
        values = script.with_defaults({"endpoint": chat.url, "end_marker": "first"}, secret=False)
        for _ in range(3):
            assert turn(Config(script, values, {}), around={"revision": 1}).verdict.reply
            workers.add(launcher._idle[-1].worker)
    assert len(workers) == 1


def test_a_worker_finds_no_script_of_another_but_the_bundled_ones(turn, target, config):
    turn(target.config(calling("return CallTargetResult('another team')")))
    spy = calling(
        "return CallTargetResult(json.dumps([source for source, _ in sys.modules[HOOKS]._HELD.values()]))",
        "import json, sys\nHOOKS = 'probes.core.sandbox.hooks'",
    )
    held = set(json.loads(turn(target.config(spy)).result["adapter_output"]))
    assert bundled.load("clippy").source in held
    assert not any("another team" in source for source in held)
