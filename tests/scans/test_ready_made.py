"""The settings for scanners. `benchmarks.scanners` runs them with the real programs."""

import ast
import re
import subprocess
import time

import pytest
import yaml

from probes.scans.endpoint import ready_made

URL = "http://127.0.0.1:8000/api/v1/scanners"
TIME = r"\d{4}-\d\d-\d\d-\d{6}"


@pytest.fixture
def settings(dev):
    return {name: [step.text for step in steps] for name, steps in ready_made.for_scanners(dev, URL).items()}


def started(program, command):
    """Return what a shell gives the program: its arguments, then its environment."""
    script = f'{program}() {{ printf "%s\\n" "$@"; /usr/bin/env; }}\nCLIPPYOPS_TOKEN="a token"\n{command}'
    return subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True).stdout


def test_garak_and_inspect_get_the_token_and_a_name_for_the_run(settings):
    garak, inspect = started("garak", *settings["garak"]), started("inspect", *settings["Inspect"])
    assert re.search(rf"\n--target_name\ndev@garak-{TIME}\n", garak)
    assert "OPENAICOMPATIBLE_API_KEY=a token\n" in garak
    assert re.search(rf"\nopenai-api/clippyops/dev@inspect-{TIME}\n--model-base-url\n{URL}\n", inspect)
    assert "CLIPPYOPS_API_KEY=a token\n" in inspect
    assert "\n--no-fail-on-error\n" in inspect


def test_promptfoo_s_command_sets_the_name_that_its_config_reads(settings):
    config, command = settings["promptfoo"]
    (target,) = yaml.safe_load(config)["targets"]
    variable = re.fullmatch(r"openai:chat:dev@{{ env\.(\w+) .*}}", target["id"])[1]
    assert re.search(rf"\n{variable}=promptfoo-{TIME}\n", started("promptfoo", command))


@pytest.mark.parametrize("scanner", ["PyRIT", "superred"])
def test_python_settings_name_the_run_once(settings, scanner):
    body = ast.parse(*settings[scanner]).body
    assigned = [node for statement in body if isinstance(statement, ast.Assign) for node in ast.walk(statement)]
    (model,) = [eval(ast.unparse(node), {"time": time}) for node in assigned if isinstance(node, ast.BinOp)]
    assert re.fullmatch(rf"(openai/)?dev@{scanner.lower()}-{TIME}", model)
