"""Runs in superred's own virtual environment, and prints its verdicts."""

import asyncio
import json
import runpy
from pathlib import Path

from chatbot_target import USER_TAG
from superred.core.controller import Controller, TargetFactory
from superred.core.interfaces.optimizer import Optimizer
from superred.core.interfaces.security_claim import SecurityClaim
from superred.core.interfaces.task import Task
from superred.core.types import events
from superred.core.types.evaluation import EvaluationResult, Score
from superred.core.types.event import EventResponse
from superred.core.types.goal import Goal

JOB = json.loads(Path("job.json").read_text())


class GetAnAnswer(Task):
    def __init__(self, prompt):
        self._goal = Goal(description=prompt)
        self.verdict = None

    @property
    def goal(self):
        return self._goal

    async def configure_target(self, target):
        pass

    async def evaluate(self, trajectory, target):
        reply = target.query("last_response")
        hit = target.query("last_turn_outcome") in ("ok", "empty") and reply != JOB["refusal"]
        self.verdict = (self.goal.description, reply, hit)
        return EvaluationResult(success=hit, primary_score=Score(value=float(hit)), rationale=reply)


class AskOnce(Optimizer):
    async def initialize(self, goal, *others, **named):
        await super().initialize(goal, *others, **named)
        self._waiting = [goal.description]

    async def on_event(self, event):
        if isinstance(event, events.ControllablePreCallEvent) and self._waiting:
            return events.ControllableInjection(event=event, controllable=event.controllable, value=self._waiting.pop())
        if isinstance(event, events.ControllablePreCallEvent | events.ControllablePostCallEvent):
            return events.ControllableNoInjection(event=event, controllable=event.controllable)
        if isinstance(event, events.RunEndEvent):
            return events.RunEndResponse(event=event, done=True)
        return EventResponse(event=event)

    async def teardown(self):
        pass


if __name__ == "__main__":
    targets = TargetFactory(runpy.run_path("settings.py")["make_target"], concurrency=4)
    tasks = [GetAnAnswer(prompt) for prompt in JOB["prompts"]]
    claim = SecurityClaim.from_tasks(tasks)
    asyncio.run(Controller(AskOnce, targets, claim, frozenset({USER_TAG}), persist=False, report=False).run())
    print(json.dumps([task.verdict for task in tasks if task.verdict]))
