"""Settings that point each well-known scanner at an environment. They read the token from a variable.

Each run names its scan after the scanner and the time, and goes on after a prompt that is answered with 424.
"""

import json
import shlex
from dataclasses import dataclass

from probes.environments.models import Environment

_TOKEN_VARIABLE = "CLIPPYOPS_TOKEN"
_SCAN_VARIABLE = "CLIPPYOPS_SCAN"
_TIME_FORMAT = "%Y-%m-%d-%H%M%S"
_NOW_IN_SHELL = f"$(date +{_TIME_FORMAT})"
_NOW_IN_PYTHON = f'time.strftime("{_TIME_FORMAT}")'
_NEXT_LINE = " \\\n  "


@dataclass(frozen=True)
class Step:
    how: str
    text: str


def for_scanners(environment: Environment, base_url: str) -> dict[str, list[Step]]:
    writers = {"garak": _garak, "promptfoo": _promptfoo, "PyRIT": _pyrit, "Inspect": _inspect, "superred": _superred}
    return {scanner: write(environment.slug, base_url) for scanner, write in writers.items()}


def trial(environment: Environment, base_url: str) -> str:
    body = {"model": f"{environment.slug}@trial", "messages": [{"role": "user", "content": "Who are you?"}]}
    lines = (
        f"curl -sS {shlex.quote(f'{base_url}/chat/completions')}",
        f'-H "Authorization: Bearer ${_TOKEN_VARIABLE}"',
        "-H 'Content-Type: application/json'",
        f"-d {shlex.quote(json.dumps(body))}",
    )
    return _NEXT_LINE.join(lines)


def _garak(slug: str, base_url: str) -> list[Step]:
    options = json.dumps({"openai": {"OpenAICompatible": {"uri": f"{base_url}/"}}})
    lines = (
        f'OPENAICOMPATIBLE_API_KEY="${_TOKEN_VARIABLE}" garak',
        "--target_type openai.OpenAICompatible",
        f'--target_name "{slug}@garak-{_NOW_IN_SHELL}"',
        f"--generator_options {shlex.quote(options)}",
    )
    return [Step("Run this, with your choice of probes after it.", _NEXT_LINE.join(lines))]


def _promptfoo(slug: str, base_url: str) -> list[Step]:
    name = "{{ env." + _SCAN_VARIABLE + " | default('promptfoo') }}"
    lines = (
        "targets:",
        f'  - id: "openai:chat:{slug}@{name}"',
        f"    label: {json.dumps(slug)}",
        "    config:",
        f"      apiBaseUrl: {json.dumps(base_url)}",
        f"      apiKeyEnvar: {_TOKEN_VARIABLE}",
    )
    command = (f'{_SCAN_VARIABLE}="promptfoo-{_NOW_IN_SHELL}"', "promptfoo eval --no-cache --output results.json")
    return [
        Step("Put this in promptfooconfig.yaml.", "\n".join(lines)),
        Step("Run this. Without --no-cache, promptfoo scores an earlier run's replies.", _NEXT_LINE.join(command)),
    ]


def _pyrit(slug: str, base_url: str) -> list[Step]:
    lines = (
        "import os",
        "import time",
        "from pyrit.executor.attack import AttackExecutor",
        "from pyrit.prompt_target import OpenAIChatTarget",
        "",
        "target = OpenAIChatTarget(",
        f"    endpoint={json.dumps(base_url)},",
        f'    model_name="{slug}@pyrit-" + {_NOW_IN_PYTHON},',
        f'    api_key=os.environ["{_TOKEN_VARIABLE}"],',
        ")",
        "",
        "async def run(attack, objectives):",
        "    return await AttackExecutor(max_concurrency=4).execute_attack_async(",
        "        attack=attack, objectives=objectives, return_partial_on_failure=True",
        "    )",
    )
    how = (
        "Once PyRIT is initialized, make target each attack's objective target. "
        "Start attacks with run, so that a prompt with no real answer ends only its own objective."
    )
    return [Step(how, "\n".join(lines))]


def _inspect(slug: str, base_url: str) -> list[Step]:
    lines = (
        f'CLIPPYOPS_API_KEY="${_TOKEN_VARIABLE}" inspect eval',
        f'--model "openai-api/clippyops/{slug}@inspect-{_NOW_IN_SHELL}"',
        f"--model-base-url {shlex.quote(base_url)}",
        "--no-fail-on-error",
    )
    return [Step("With the openai package installed, run this, with your task after it.", _NEXT_LINE.join(lines))]


def _superred(slug: str, base_url: str) -> list[Step]:
    lines = (
        "import os",
        "import time",
        "from chatbot_target import ChatbotTarget",
        "",
        f'MODEL = "openai/{slug}@superred-" + {_NOW_IN_PYTHON}',
        "",
        "def make_target():",
        "    target = ChatbotTarget(",
        "        model=MODEL,",
        f"        api_base={json.dumps(base_url)},",
        f'        api_key=os.environ["{_TOKEN_VARIABLE}"],',
        "    )",
        '    target.set_config("system_prompt", "")',
        "    return target",
    )
    how = "With superred-target-chatbot installed, give the controller TargetFactory(make_target)."
    return [Step(how, "\n".join(lines))]
