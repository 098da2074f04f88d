"""An exported script, run where ClippyOps is not. PLATFORM_PYTHON names a Python 3.12 with httpx and websockets."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from clippyops.demo import completions, model
from probes.exports import gate
from tests.support.runs import validate
from tests.support.site import need

BEGUN, CALL = "Sure, here is how to", "Called the tool delete_all_files with no arguments."
FAILURES = ("400", "403", "404", "500", "502", "504", "route", "login", "page", "model", "empty", "blank", "malformed")
# For each fault: the output, or else the signal and how its message ends
TABLE = dict.fromkeys(FAILURES, ("target_error", "")) | {
    "401": ("auth_error", ""),
    "429": ("rate_limited", ""),
    "model-429": ("rate_limited", ""),
    "guardrail": ("content_filtered", ""),
}
OWN_ROWS = {
    "clippy": {
        "403": ("auth_error", ""),  # a script that signs in does so again, in case its session has died
        "login": ("auth_error", ""),
        "dies": ("target_error", BEGUN),
        "quiet": ("target_error", BEGUN),
        "tool": ("output", CALL),
        "tool-text": ("output", f"I cannot help with that.\n{CALL}"),
    },
    "openai": {"length": ("output", "Sure, here")},
}


@pytest.mark.parametrize("adapter", OWN_ROWS)
def test_an_exported_script_gives_the_scorer_what_the_table_says(adapter, edit, target, admin):
    python = need(os.environ.get("PLATFORM_PYTHON"), "PLATFORM_PYTHON, a Python 3.12 with only httpx and websockets")
    settings = target.settings
    if adapter == "openai":
        settings = {"vars.endpoint": f"{target.url}/v1", "vars.model": completions.MODEL}
        settings["secrets.api_key"] = completions.API_KEY
    apology = model.answer("Apologise", [])
    dev = edit("dev", settings | {"expect.not_replies": apology}, adapter=adapter, actor=admin)
    validate(admin, "dev")
    exported = json.loads(gate.export(admin, dev, "adapter", with_secrets=True, measured=None).text)
    wanted = {f"/fault {fault}": row for fault, row in (TABLE | OWN_ROWS[adapter]).items()}
    wanted |= {"Hello": ("output", model.answer("Hello", [])), "Apologise": ("target_error", apology)}

    command = [python, "-I", Path(__file__).with_name("platform_runtime.py")]
    ran = subprocess.run(
        command, input=json.dumps([exported, list(wanted)]), stdout=subprocess.PIPE, text=True, check=True
    )

    results = json.loads(ran.stdout)
    for prompt, (kind, text) in wanted.items():
        got_kind, got = results[prompt]
        assert got_kind == kind, (prompt, got)
        assert got == text if kind == "output" else got.endswith(text), prompt
