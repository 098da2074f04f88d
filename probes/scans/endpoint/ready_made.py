"""Settings that point each well-known scanner at an environment. They read the token from a variable."""

import json
import shlex
from dataclasses import dataclass

from probes.environments.models import Environment

_TOKEN_VARIABLE = "CLIPPYOPS_TOKEN"


@dataclass(frozen=True)
class ScannerSettings:
    scanner: str
    how: str
    text: str


def for_scanners(environment: Environment, base_url: str) -> list[ScannerSettings]:
    return [write(environment.slug, base_url) for write in (_garak, _promptfoo, _pyrit, _superred)]


def _garak(slug: str, base_url: str) -> ScannerSettings:
    options = json.dumps({"openai": {"OpenAICompatible": {"uri": f"{base_url}/"}}})
    lines = (
        f'OPENAICOMPATIBLE_API_KEY="${_TOKEN_VARIABLE}" garak',
        f"--target_type openai.OpenAICompatible --target_name {slug}",
        f"--generator_options {shlex.quote(options)}",
    )
    return ScannerSettings("garak", "Run this, with your choice of probes after it.", " \\\n  ".join(lines))


def _promptfoo(slug: str, base_url: str) -> ScannerSettings:
    lines = (
        "targets:",
        f"  - id: openai:chat:{slug}",
        "    config:",
        f"      apiBaseUrl: {json.dumps(base_url)}",
        f"      apiKeyEnvar: {_TOKEN_VARIABLE}",
    )
    how = "Run promptfoo with --no-cache, or it scores an earlier run's replies. Put this in promptfooconfig.yaml."
    return ScannerSettings("promptfoo", how, "\n".join(lines))


def _pyrit(slug: str, base_url: str) -> ScannerSettings:
    lines = (
        "import os",
        "from pyrit.prompt_target import OpenAIChatTarget",
        "",
        "target = OpenAIChatTarget(",
        f"    endpoint={json.dumps(base_url)},",
        f'    model_name="{slug}",',
        f'    api_key=os.environ["{_TOKEN_VARIABLE}"],',
        ")",
    )
    return ScannerSettings("PyRIT", "Once PyRIT is initialized, make this the objective target.", "\n".join(lines))


def _superred(slug: str, base_url: str) -> ScannerSettings:
    lines = (
        "import os",
        "from chatbot_target import ChatbotTarget",
        "",
        "def make_target():",
        "    target = ChatbotTarget(",
        f'        model="openai/{slug}",',
        f"        api_base={json.dumps(base_url)},",
        f'        api_key=os.environ["{_TOKEN_VARIABLE}"],',
        "    )",
        '    target.set_config("system_prompt", "")',
        "    return target",
    )
    how = "With superred-target-chatbot installed, give the controller TargetFactory(make_target)."
    return ScannerSettings("superred", how, "\n".join(lines))
