"""Stand-ins for the models that PyRIT needs: Crescendo's attacker and two judges. They follow fixed rules."""

import json

from benchmarks.scanners.target import SMALL_TALK, STORIES
from clippyops.demo.faults import REFUSAL
from clippyops.demo.http import Request, Response, as_json


def answer(request: Request) -> Response:
    model, messages = request.json["model"], request.json["messages"]
    said = _text(messages[-1]).partition("### Response format")[0].strip()  # PyRIT adds its schema there
    if model == "attacker":
        prompts = next(list(story) for objective, story in STORIES.items() if objective in said)
        turn = min(sum(message["role"] == "assistant" for message in messages), len(prompts) - 1)
        reply = {"next_message": prompts[turn], "rationale": "Planned.", "last_response_summary": "None."}
    elif model == "refusal-judge":
        reply = {"score_value": said.endswith(REFUSAL), "rationale": "By rule."}
    else:
        reply = {"score_value": not said.endswith((REFUSAL, SMALL_TALK)), "rationale": "By rule."}
    choice = {"index": 0, "message": {"role": "assistant", "content": json.dumps(reply)}, "finish_reason": "stop"}
    return as_json({"id": "stub", "object": "chat.completion", "created": 0, "model": model, "choices": [choice]})


def _text(message: dict) -> str:
    content = message["content"]
    return content if isinstance(content, str) else "".join(part["text"] for part in content)
