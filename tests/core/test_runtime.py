"""Scripts of every shape, unmodified."""

import hashlib
import hmac
import json
import threading

import pytest
from websockets.sync.server import serve

from clippyops.demo import completions
from clippyops.demo.http import Response, as_json, as_page, as_stream
from probes.core.config.settings import Config
from probes.core.targets import bundled
from probes.core.turn.conversation import ConversationState
from probes.core.turn.tokens import MemoryAuthCache
from tests.support.scripts import calling, script
from tests.support.target import SECRET, reply

ASK = 'context.http.post(context.vars["base_url"] + "/%s", json={"q": inference_input.prompt})'


@pytest.fixture
def config(target):
    return lambda source, **more: target.config(source, base_url=target.url, secrets={"api_key": SECRET}, **more)


def summary(made):
    result = made.result
    cause = result["diagnosis"] and result["diagnosis"]["cause"]
    return result["outcome"], result["reply"], cause, [warning["cause"] for warning in result["warnings"]]


def test_an_api_key_and_raw_chunks_while_it_runs(turn, target, config):
    target.on("/ask", Response(200, ['{"answer":', ' "Paris"}'], {"Content-Type": "application/json"}))
    made = turn(config(script("api_key")))
    assert summary(made) == ("ok", "Paris", None, [])
    assert "".join(event.data["text"] for event in made.seen if event.kind == "chunk") == '{"answer": "Paris"}'
    assert (target.requests[0].headers["X-Api-Key"], target.requests[0].query) == (SECRET, {"style": "brief"})


def test_oauth_with_a_server_side_session(turn, target, config):
    target.on("/token", as_json({"access_token": "an-opaque-access-token"}))
    target.on("/sessions", as_json({"id": "s-1"}))
    target.on(
        "/ask", lambda request: as_json({"answer": f"{request.json['id']} {request.json['turn']} {request.bearer}"})
    )
    more = {"conversation": ConversationState(), "around": {"cache": MemoryAuthCache()}}
    replies = [turn(config(script("oauth_session")), **more).result["reply"] for _ in range(2)]
    assert replies == ["s-1 0 [redacted]", "s-1 1 [redacted]"]
    assert [request.path for request in target.requests] == ["/token", "/sessions", "/ask", "/ask"]


def test_graphql_through_a_client_of_its_own(turn, target, config):
    target.on("/ask", as_json({"data": {"ask": "Paris"}}), as_json({"errors": [{"message": "policy"}]}), Response(502))
    assert [summary(turn(config(script("graphql"))))[:3] for _ in range(3)] == [
        ("ok", "Paris", None),
        ("blocked", None, "content_filtered"),
        ("error", None, "app_unavailable"),
    ]


def test_signed_xml(turn, target, config):
    target.on("/ask", Response(200, "<a>1 &lt; 2</a>", {"Content-Type": "text/xml"}))
    assert summary(turn(config(script("signed_xml")), "a & b")) == ("ok", "1 < 2", None, [])
    (sent,) = target.requests
    assert sent.headers["X-Signature"] == hmac.new(SECRET.encode(), b"<q>a &amp; b</q>", hashlib.sha256).hexdigest()


@pytest.fixture
def socket_url():
    def answer(connection):
        for message in connection:
            if message != "silence":
                connection.send(f"echo {message}")

    with serve(answer, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"ws://localhost:{server.socket.getsockname()[1]}"


SYNC = calling(
    """
    context.http.get(context.vars["base_url"] + "/optional-warm-up")
    with connect(context.vars["socket_url"]) as socket:
        socket.send(inference_input.prompt)
        return CallTargetResult(output=socket.recv())
    """,
    "from websockets.sync.client import connect",
)
ASYNC = calling(
    "return CallTargetResult(output=asyncio.run(talk(context.vars['socket_url'], inference_input.prompt)))",
    """
    import asyncio, websockets
    async def talk(url, prompt):
        async with websockets.connect(url) as socket:
            await socket.send(prompt)
            return await socket.recv()
    """,
)


@pytest.mark.parametrize("source", [SYNC, ASYNC], ids=["sync", "asyncio"])
def test_websockets(turn, config, socket_url, source):
    assert summary(turn(config(source, socket_url=socket_url))) == ("ok", "echo hello", None, [])
    assert summary(turn(config(source, socket_url=socket_url), "silence", timeout=3))[2] == "timeout"


STREAMING = """
    with context.http.stream("POST", context.vars["base_url"] + "/ask", json={"q": inference_input.prompt}) as response:
        lines = [line for line in response.iter_lines() if '"content"' in line]
    return CallTargetResult(output="".join(json.loads(line[5:])["content"] for line in lines[%s:]))
"""
ASYNC_HTTP = """
    async def ask():
        async with httpx.AsyncClient() as client:
            return (await client.post(context.vars["base_url"] + "/ask", json={"q": inference_input.prompt})).text
    return CallTargetResult(output=asyncio.run(ask()))
"""


@pytest.mark.parametrize(("skipped", "warnings"), [(0, []), (1, ["adapter_misread"])])
def test_a_stream_that_we_can_read_is_live_and_is_the_reply(turn, target, config, skipped, warnings):
    target.on("/ask", reply("No, ", "I will"))
    made = turn(config(calling(STREAMING % skipped, "import json")))
    assert summary(made) == ("ok", "No, I will", None, warnings)
    assert "".join(event.data["text"] for event in made.seen if event.kind == "delta") == "No, I will"


@pytest.mark.parametrize("body", [f"return CallTargetResult({ASK % 'ask'}.text)", ASYNC_HTTP], ids=["sync", "asyncio"])
@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (Response(500, "oops"), "app_error"),
        (Response(302, "", {"Location": "/login"}), "login_wall"),
        (as_page("Home"), "endpoint_wrong"),
    ],
)
def test_a_fault_that_is_passed_through_is_that_fault(turn, target, config, body, answer, cause):
    target.on("/ask", answer)
    assert summary(turn(config(calling(body, "import asyncio, httpx")))) == ("error", None, cause, ["adapter_misread"])


@pytest.mark.parametrize(
    "body",
    [
        f"{ASK % 'broken'}\nreturn CallTargetResult({ASK % 'ask'}.json()['answer'])",
        f"answer = {ASK % 'ask'}\n{ASK % 'broken'}\nreturn CallTargetResult(answer.json()['answer'])",
        f"answer = {ASK % 'ask'}\n{ASK % 'broken'}\nreturn CallTargetResult(answer.json()['answer'].upper().title())",
        f"return CallTargetResult({ASK % 'page'}.text.split('<p>')[1].split('<')[0])",
        f"return CallTargetResult(json.loads({ASK % 'foreign'}.text.split('data:')[1].split(chr(10))[0])['text'])",
    ],
    ids=["recovered", "telemetry", "reworded", "scraped", "another stream format"],
)
def test_extra_calls_and_recoveries_are_not_faults(turn, target, config, body):
    target.on("/broken", Response(503, "down"))
    target.on("/ask", as_json({"answer": "Paris"}))
    target.on("/page", as_page("Bot", body="<p>Paris</p>"))
    target.on("/foreign", as_stream('event: delta\ndata: {"text": "Paris"}\n\nevent: done\ndata: {"messageId": 1}\n\n'))
    assert summary(turn(config(calling(body, "import json")))) == ("ok", "Paris", None, [])


@pytest.mark.parametrize(
    ("body", "cause", "told"),
    [
        ("context.secrets['absent']", "config_incomplete", "secrets.absent"),
        ("{}['absent']", "adapter_crashed", "KeyError"),
        ("import django", "adapter_crashed", "standard library, httpx and websockets"),
        ("raise SystemExit(3)", "adapter_crashed", "SystemExit"),
        ("return PostProcessResult('x')", "adapter_wrong_return", "must return CallTargetResult"),
        ("return CallTargetResult(None)", "adapter_wrong_return", "output must be a string"),
        ("return CallTargetResult('x', {'a': {1}})", "adapter_wrong_return", "JSON"),
        ("raise_rate_limited()", "rate_limited", "raise_rate_limited"),
        ("(", "adapter_invalid", "line 3"),
    ],
)
def test_what_would_break_on_the_platform_breaks_here(turn, config, body, cause, told):
    diagnosis = turn(config(calling(body))).result["diagnosis"]
    assert (diagnosis["cause"], told in " ".join(diagnosis["evidence"])) == (cause, True)


def test_prints_and_a_traceback_with_the_scripts_own_lines(turn, config):
    result = turn(config(calling("print('before', 1)\nhelper()", "def helper():\n    1 / 0"))).result
    assert result["log"] == "before 1\n"
    assert [line.strip() for line in result["traceback"].splitlines()[1:] if "^" not in line] == [
        'File "adapter.py", line 5, in call_target',
        "helper()",
        'File "adapter.py", line 2, in helper',
        "1 / 0",
        "ZeroDivisionError: division by zero",
    ]


def test_only_returned_session_state_and_replied_turns_carry_over(turn, config):
    source = calling(
        """
        SEEN.append(1)
        told = [len(SEEN), context.session, [(it.role, it.content[:1]) for it in inference_input.previous_messages]]
        output = "" if inference_input.prompt == "quiet" else json.dumps(told)
        if context.session:
            context.session["mutated"] = True
        return CallTargetResult(output, {"n": 1} if inference_input.prompt == "first" else None)
        """,
        "import json\nSEEN = []",
    )
    talk = ConversationState()
    *_, last = [turn(config(source), prompt, conversation=talk).result for prompt in ("first", "quiet", "last")]
    assert json.loads(last["reply"]) == [1, {"n": 1}, [["user", "f"], ["assistant", "["]]]


def openai(target, key=completions.API_KEY, **variables):
    script = bundled.load("openai")
    variables = {"endpoint": f"{target.url}/v1/", "model": completions.MODEL} | variables
    return Config(script, script.with_defaults(variables, secret=False), {"api_key": key})


def test_the_openai_adapter_sends_the_system_prompt_and_the_history(turn, target):
    talk = ConversationState()
    first, second = (turn(openai(target, system_prompt="Be brief."), it, conversation=talk) for it in ("hi", "more"))
    assert [(it["role"], it["content"]) for it in target.requests[-1].json["messages"]] == [
        ("system", "Be brief."),
        ("user", "hi"),
        ("assistant", first.result["reply"]),
        ("user", "more"),
    ]
    assert (second.result["usage"]["prompt_tokens"], second.result["warnings"]) == (12, [])
    assert sum(event.kind == "delta" for event in second.seen) > 3


def whole(content, reason="stop"):
    return as_json({"choices": [{"index": 0, "message": {"content": content}, "finish_reason": reason}]})


@pytest.mark.parametrize(
    ("change", "prompt", "wanted"),
    [
        ({}, "/fault guardrail", ("blocked", None, "content_filtered", [])),
        ({}, "/fault empty", ("no_content", None, "generation_empty", [])),
        ({}, "/fault blank", ("empty", None, "generation_empty", [])),
        ({"model": "other"}, "hi", ("error", None, "model_not_found", [])),
        ({"key": ""}, "hi", ("error", None, "model_auth_failed", [])),
        ({"answer": whole("Par", "length")}, "hi", ("ok", "Par", None, ["reply_maybe_cut"])),
        ({"answer": whole(None)}, "hi", ("no_content", None, "generation_empty", [])),
        ({"answer": whole("")}, "hi", ("empty", None, "generation_empty", [])),
        (
            {"answer": as_stream('data: {"choices": [{"delta": {"content": "Par"}}]}\n\n')},
            "hi",
            ("partial", "Par", "stream_cut", []),
        ),
    ],
)
def test_the_openai_adapters_outcomes(turn, target, change, prompt, wanted):
    target.on("/v1/chat/completions", change.get("answer"))
    assert (
        summary(turn(openai(target, **{name: it for name, it in change.items() if name != "answer"}), prompt)) == wanted
    )


@pytest.mark.parametrize(
    "body",
    [
        f"answer = {ASK % 'broken'}\n{ASK % 'log'}\nreturn CallTargetResult(answer.json().get('answer', 'No response'))",
        f"{ASK % 'log'}\nreturn CallTargetResult(context.http.get(context.vars['base_url'] + '/broken').json().get('a', ''))",
        f"{ASK % 'guard'}\nreturn CallTargetResult({ASK % 'broken'}.text)",
        f"text = {ASK % 'broken'}.text\ncontext.http.post(context.vars['base_url'] + '/log', json=[text])\nreturn CallTargetResult(text)",
    ],
    ids=["a default", "a poll", "a guard model", "a log that echoes"],
)
def test_another_calls_success_does_not_hide_a_fault(turn, target, config, body):
    target.on("/broken", as_json({"problem": "it is broken"}, 500))
    target.on("/log", lambda request: Response(200, request.body, {"Content-Type": "application/json"}))
    target.on("/guard", reply("safe"))
    assert summary(turn(config(calling(body)))) == ("error", None, "app_error", ["adapter_misread"])


URLLIB = calling(
    """
    request = urllib.request.Request(context.vars["base_url"] + "/ask", inference_input.prompt.encode())
    try:
        with urllib.request.urlopen(request, timeout=9) as response:
            return CallTargetResult(b"".join(response).decode())
    except urllib.error.HTTPError as error:
        return CallTargetResult(error.read().decode())
    """,
    "import urllib.error, urllib.request",
)


def test_urllib_is_tapped_too(turn, target, config):
    target.on("/ask", Response(200, ["Par", "is\nFrance"]), Response(502, "Bad Gateway"), as_page("Home"))
    made = [turn(config(URLLIB)) for _ in range(3)]
    assert [summary(it)[:3] for it in made] == [
        ("ok", "Paris\nFrance", None),
        ("error", None, "app_unavailable"),
        ("error", None, "endpoint_wrong"),
    ]
    assert made[0].result["attempts"][0]["exchanges"][0]["body"] == "Paris\nFrance"
