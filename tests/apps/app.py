"""What the tests know of one real app."""

import os
from dataclasses import dataclass, field
from pathlib import Path

_HOME = Path(os.environ.get("APPS_HOME") or Path.home() / ".cache" / "clippyops-apps")


@dataclass(frozen=True)
class App:
    """In `command`, `settings`, `vars` and `capture`, {port}, {url}, {model_url}, {bin} and {home} are filled in."""

    name: str
    command: str  # run in a copy of its folder
    packages: str = ""  # for pip, with the app's own version pinned
    without_dependencies: str = ""  # likewise, with --no-deps
    npm: bool = False  # its folder has a package.json, whose packages go to {home}/node_modules
    settings: dict = field(default_factory=dict)  # environment variables, those that turn its telemetry off among them
    ready_path: str = "/"
    # How it is connected: with a bundled adapter, or else from a curl command whose prompt is "hello"
    adapter: str = ""
    vars: dict = field(default_factory=dict)
    secrets: dict = field(default_factory=dict)
    capture: str = ""
    # For each of the model's failures, the cause that must be named. Many apps hide which it was.
    causes: dict = field(default_factory=dict)
    # What its wire does not allow, each with the reason: live, conversation, tools, reasoning, or a failure
    lacks: dict = field(default_factory=dict)

    @property
    def home(self):
        return _HOME / self.name
