"""The Python names that programs should use. They need neither Django nor a database; docs/api.md describes them."""

from probes.core.config.settings import Config, Connection, Expect
from probes.core.diagnosis.catalogue import CAUSES
from probes.core.diagnosis.verdict import Outcome
from probes.core.errors import Invalid, Refused
from probes.core.sandbox.launcher import Launcher
from probes.core.scripts.check import problems as check_script
from probes.core.scripts.script import Script
from probes.core.targets.bundled import load as bundled_script
from probes.core.turn.attempts import Ask, Turn, TurnResources
from probes.core.turn.conversation import ConversationState
from probes.core.turn.result import Event, Result

__all__ = [
    "CAUSES",
    "Ask",
    "Config",
    "Connection",
    "ConversationState",
    "Event",
    "Expect",
    "Invalid",
    "Launcher",
    "Outcome",
    "Refused",
    "Result",
    "Script",
    "Turn",
    "TurnResources",
    "bundled_script",
    "check_script",
]
