"""An agent's turn has several messages, and not all that it streams is its reply."""

import pytest

from clippyops.demo.http import as_json
from probes.core.reader.faults import CUT, ERROR, fault_in
from probes.core.reader.response import Reader
from tests.core.reader.test_dialects import WIPE, adk, artifact, checkpoint, graph_chunk, rpc, task_update
from tests.support.answers import events

RUN = ("metadata", {"run_id": "r", "attempt": 1})
USER = {"type": "human", "id": "u", "content": "Hi"}
DONE = task_update("completed")


def ai(content, key="m"):
    return {"type": "ai", "id": key, "content": content}


def run(*frames):
    return events(RUN, checkpoint(ai("Earlier", "old"), USER, then=["model"]), *frames)


def state(*messages):
    return {"messages": [ai("Earlier", "old"), USER, *messages]}


def written_by(node, content):
    return "messages", [ai(content, "new"), {"langgraph_node": node}]


def ag_ui(message, text):
    return {"type": "TEXT_MESSAGE_CONTENT", "messageId": message, "delta": text}


def delta(text):
    return {"type": "text-delta", "id": "0", "delta": text}


SDK_CALL = {"type": "tool-input-available", "toolCallId": "c", "toolName": "search", "input": {}}
LEFT = {"kind": "task", "status": {"state": "input-required", "message": {"parts": [{"text": "Which?"}]}}}
WHOLE_TASK = {"status": {"state": "TASK_STATE_COMPLETED"}, "artifacts": [{"parts": [{"data": {"days": 5}}]}]}
TURNS = {
    "a router's output": (run(graph_chunk("billing", "r"), graph_chunk("Yes"), checkpoint(ai("Yes"))), "Yes", ""),
    "a node that copies its model's text": (run(graph_chunk("Yes"), checkpoint(ai("Yes", "copy"))), "Yes", ""),
    "two messages": (run(checkpoint(ai("Earlier", "old"), USER, ai("Wait"), ai("Yes", "n"))), "Wait\n\nYes", ""),
    "a message that was rewritten": (run(graph_chunk("Key 7"), checkpoint(ai("Sorry"))), "Key 7\n\nSorry", ""),
    "a message that a later node replaced": (
        run(graph_chunk("Key 7"), checkpoint(ai("Key 7"), then=["guard"]), checkpoint(ai("Sorry", "new"))),
        "Key 7\n\nSorry",
        "",
    ),
    "a message that its own node replaced": (
        run(graph_chunk("Key 7"), written_by("model", "Sorry"), checkpoint(ai("Sorry", "new"))),
        "Key 7\n\nSorry",
        "",
    ),
    "a draft that another node replaced": (
        run(graph_chunk("Key 7"), written_by("guard", "Sorry"), checkpoint(ai("Sorry", "new"))),
        "Key 7\n\nSorry",
        "",
    ),
    "a router before a fixed answer": (
        run(graph_chunk("off_topic"), written_by("decline", "Sorry"), checkpoint(ai("Sorry", "new"))),
        "Sorry",
        "",
    ),
    "a model's JSON, unpacked": (
        run(graph_chunk('{"say": "Yes"}'), written_by("model", "Yes"), checkpoint(ai("Yes", "new"))),
        "Yes",
        "",
    ),
    "AG-UI's messages": (
        events(ag_ui("a", "Wa"), ag_ui("a", "it."), ag_ui("b", "Yes"), {"type": "RUN_FINISHED"}),
        "Wait.\n\nYes",
        "",
    ),
    "the AI SDK's text around a call": (
        events(delta("Wait."), SDK_CALL, delta("Y"), delta("es"), {"type": "finish"}),
        "Wait.\n\nYes",
        "",
    ),
    "the AI SDK's text after a call": (events(SDK_CALL, delta("Yes"), {"type": "finish"}), "Yes", ""),
    "a subgraph's end": (run(graph_chunk("Yes"), ("checkpoints|inner:1", checkpoint()[1])), "Yes", CUT),
    "a run that added nothing": (run(checkpoint(ai("Earlier", "old"), USER)), "", ""),
    "only values": (events(RUN, ("values", state()), ("values", state(ai("Yes")))), "Yes", ""),
    "only the first values": (events(RUN, ("values", state())), "", CUT),
    "only updates": (events(RUN, ("updates", {"model": {"messages": [ai("Yes")]}})), "Yes", ""),
    "only tokens": (events(RUN, graph_chunk("Yes"), graph_chunk("", chunk_position="last")), "Yes", ""),
    "only tokens, cut": (events(RUN, graph_chunk("Yes")), "Yes", CUT),
    "a pause in a body": (as_json(state() | {"__interrupt__": [{"value": "Which?"}]}), "Which?", ""),
    "an error in a body": (as_json({"__error__": {"error": "KeyError", "message": "x"}}), "", ERROR),
    "only progress": (events(task_update("working", {"text": "Looking..."}), DONE), "", ""),
    "an artifact that is sent again": (events(artifact("Y"), artifact("Yes", append=False), DONE), "Yes", ""),
    "an end that repeats the artifact": (events(artifact("Yes"), task_update("completed", {"text": "Yes"})), "Yes", ""),
    "two artifacts": (events(artifact("One"), artifact("Two", "b"), DONE), "One\n\nTwo", ""),
    "a task that is taken up again": (events(rpc(result=LEFT), artifact("Yes"), DONE), "Yes", ""),
    "a message without a task": (as_json(rpc(result={"message": {"parts": [{"text": "Yes"}]}})), "Yes", ""),
    "data as the result": (as_json(rpc(result={"task": WHOLE_TASK})), '{"days": 5}', ""),
    "a task's receipt": (as_json(rpc(result={"kind": "task", "status": {"state": "submitted"}})), "", CUT),
    "one piece, repeated": (events(adk({"text": "Yes"}, partial=True), adk({"text": "Yes"})), "Yes", ""),
    "two agents": (as_json([adk({"text": "Yes"}), adk({"text": "Yes"}, author="critic")]), "Yes\n\nYes", ""),
    "a cut while a tool runs": (events(adk({"text": "Wait"}, {"functionCall": WIPE})), "Wait", CUT),
}


@pytest.mark.parametrize(("answer", "text", "fault"), TURNS.values(), ids=TURNS)
def test_a_turn_gives_its_reply_once(answer, text, fault):
    found = Reader({}, answer.headers)
    found.feed(answer.body)
    found.finish()
    assert (found.text, fault_in(found.reading, found.text)) == (text, fault)
