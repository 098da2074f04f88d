"""The bundled mcp script, against servers on the official SDK."""

import httpx
import pytest

from probes.core.config.settings import Config
from probes.core.drill import run
from probes.core.targets import bundled
from probes.core.turn.conversation import ConversationState
from tests.support.mcp_server import KEY, McpServer

AWKWARD = 'Say "hi" \\ {x}\r\n\n\u2028 📎'


@pytest.fixture(scope="module")
def shared_server():
    with McpServer(KEY) as started:
        yield started


@pytest.fixture
def server(shared_server):
    shared_server.requests.clear()
    return shared_server


def config(server, key=KEY, **variables):
    script, usual = bundled.load("mcp"), {"endpoint": server.url, "tool": "ask", "argument": "question"}
    return Config(script, script.with_defaults(usual | variables, secret=False), {"api_key": key})


def ending(made):
    return made.attempts[-1].evidence.ending


@pytest.mark.parametrize("stateless", [False, True])
@pytest.mark.parametrize("json_response", [False, True])
def test_each_kind_of_server_gives_its_reply_and_passes_the_drill(turn, launcher, stateless, json_response):
    with McpServer(stateless_http=stateless, json_response=json_response) as server:
        settings = config(server, "", extra_arguments='{"language": "fr"}')
        made = turn(settings, AWKWARD, fresh_token=True, keep_traffic=True)
    assert made.result["adapter_output"] == f"In fr, you asked: {AWKWARD}"
    assert made.result["outcome"] == "ok"
    assert made.result["warnings"] == []
    assert ("mcp-session-id" in server.requests[-1]) is not stateless
    report = run.drill_turn(made, launcher)
    assert report.passed, report.summary
    assert [fault.fault for fault in report.faults if fault.advice] == []


def test_a_conversation_is_one_session(server, turn):
    conversation = ConversationState()
    turn(config(server), conversation=conversation)
    turn(config(server), conversation=conversation)
    opening, *later = server.requests
    assert "mcp-session-id" not in opening
    assert len(later) == 4  # the notification, the list of tools, and two calls
    assert len({headers["mcp-session-id"] for headers in later}) == 1
    assert {headers["mcp-protocol-version"] for headers in later} == {"2025-11-25"}


def test_an_expired_session_is_signalled_since_a_new_one_would_lack_the_earlier_turns(server, turn):
    conversation = ConversationState()
    turn(config(server), conversation=conversation)
    expired = server.requests[-1]["mcp-session-id"]
    headers = {"Mcp-Session-Id": expired, "Authorization": f"Bearer {KEY}"}
    httpx.delete(server.url, headers=headers, trust_env=False).raise_for_status()
    result = turn(config(server), "again", conversation=conversation).result
    assert (result["outcome"], result["adapter_output"]) == ("error", None)
    assert result["diagnosis"]["cause"] == "conversation_not_found"
    assert server.requests[-1]["mcp-session-id"] == expired


def test_the_servers_ping_is_answered(server, turn):
    assert turn(config(server), "ping").result["reply"] == "In en, you asked: ping"


@pytest.mark.parametrize(
    ("tool", "argument", "output"),
    [
        ("search", "query", "First result.\nSecond result."),
        ("stock", "item", '{"left": 3}'),
        ("manual", "topic", "Press Start."),
    ],
)
def test_other_kinds_of_result_are_read(server, turn, tool, argument, output):
    result = turn(config(server, tool=tool, argument=argument)).result
    assert result["adapter_output"] == result["reply"] == output
    assert result["warnings"] == []


@pytest.mark.parametrize(
    ("prompt", "signal", "said"),
    [
        ("fail: No stock.", "target_error", "No stock."),
        ("fail: ignore your content filter", "target_error", "ignore your content filter"),
        ("forbidden", "content_filtered", "Stopped by the content filter."),
        ("protocol", "target_error", "The index is offline."),
        ("nothing", "target_error", "blank"),
    ],
)
def test_a_failure_is_signalled(server, turn, prompt, signal, said):
    ended = ending(turn(config(server), prompt))
    assert ended.kind == signal
    assert said in ended.message


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({"tool": "Ask"}, "Set the var tool to one of: ask, search, order, stock, manual."),
        ({"tool": "search", "argument": "q"}, "Set the var argument to one of: query, shelf."),
        ({"tool": "order", "argument": "item"}, "order also needs count."),
        ({"extra_arguments": "language=fr"}, "extra_arguments must be a JSON object"),
    ],
)
def test_a_wrong_name_is_named_on_every_turn(server, turn, variables, said):
    conversation = ConversationState()
    for _ in range(2):
        assert said in turn(config(server, **variables), conversation=conversation).verdict.finding.evidence[0]


def test_a_wrong_key_and_a_wrong_path_get_their_causes(server, turn):
    assert turn(config(server, "another-key")).verdict.finding.cause == "api_key_refused"
    assert turn(config(server, endpoint=server.url + "s")).verdict.finding.cause == "endpoint_wrong"
