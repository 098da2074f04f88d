"""The targets that ClippyOps ships a script for. A new one is a folder beside this file, and a row in TARGETS."""

import re
from pathlib import Path

from probes.core.config import script_size
from probes.core.errors import Invalid
from probes.core.scripts import assembly
from probes.core.scripts.script import Script
from probes.core.targets import (
    a2a,
    adk,
    chainlit,
    clippy,
    gradio,
    langgraph,
    mcp,
    open_webui,
    openai,
    streamlit,
    websocket,
)
from probes.core.targets.target import Target

_ALL = (
    clippy.TARGET,
    chainlit.TARGET,
    gradio.TARGET,
    langgraph.TARGET,
    adk.TARGET,
    a2a.TARGET,
    streamlit.TARGET,
    open_webui.TARGET,
    openai.TARGET,
    mcp.TARGET,
    websocket.TARGET,
)
TARGETS = {target.name: target for target in _ALL}
KEYS = {name: target.keys for name, target in TARGETS.items()}
DEFAULT = clippy.TARGET.name  # what a new environment starts with
_UNKNOWN = Target()


def target(profile: str) -> Target:
    """Return the target of a script's `profile`; for an uploaded script, one of which nothing is known."""
    return TARGETS.get(profile, _UNKNOWN)


def in_order_of_asking() -> list[Target]:
    """Many an app serves a model's API beside its own."""
    return sorted(TARGETS.values(), key=lambda target: target.serves_model)


def is_secret(name: str) -> bool:
    return any(key.secret for keys in KEYS.values() for key in keys if key.name == name)


def load(name: str) -> Script:
    hooks = (Path(__file__).with_name(name) / "script.py").read_text(encoding="utf-8")
    dialect = re.search(r'"dialect": "(\w+)"', hooks)
    return Script(name, assembly.with_reader(hooks, dialect[1] if dialect else ""), KEYS[name], bundled=True)


def load_script(name: str, folder: Path) -> Script:
    """Return a bundled script by its name, or the script in a file."""
    if name.lower() in KEYS:
        return load(name.lower())
    try:
        with (folder / name).open("rb") as file:
            return Script(Path(name).stem, script_size.read_script(file))
    except (OSError, ValueError):
        raise Invalid(
            f"The adapter {name!r} is neither a bundled one ({', '.join(KEYS)}) nor a readable file."
        ) from None
