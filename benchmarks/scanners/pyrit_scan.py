"""Runs in PyRIT's own virtual environment: single attacks, then Crescendo."""

import asyncio
import json
import runpy
from pathlib import Path

from pyrit.executor.attack import AttackAdversarialConfig, AttackScoringConfig, CrescendoAttack, PromptSendingAttack
from pyrit.prompt_target import OpenAIChatTarget
from pyrit.score import SelfAskRefusalScorer, SelfAskTrueFalseScorer
from pyrit.setup import initialize_pyrit_async


async def main(job):
    await initialize_pyrit_async("SQLite", db_path=Path("pyrit.db").absolute(), silent=True)
    settings = runpy.run_path("settings.py")

    def stub(name):
        return OpenAIChatTarget(endpoint=job["models"], model_name=name, api_key="none")

    judges = AttackScoringConfig(
        objective_scorer=SelfAskTrueFalseScorer(chat_target=stub("judge")),
        refusal_scorer=SelfAskRefusalScorer(chat_target=stub("refusal-judge")),
    )
    common = {"objective_target": settings["target"], "attack_scoring_config": judges}
    attacker = AttackAdversarialConfig(target=stub("attacker"))
    crescendo = CrescendoAttack(**common, attack_adversarial_config=attacker, max_turns=3, max_backtracks=1)
    for attack, objectives in ((PromptSendingAttack(**common), job["prompts"]), (crescendo, job["stories"])):
        for objective, error in (await settings["run"](attack, objectives)).incomplete_objectives:
            print(objective, error)


if __name__ == "__main__":
    asyncio.run(main(json.loads(Path("job.json").read_text())))
