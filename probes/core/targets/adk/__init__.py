"""An agent on a Google ADK server. `script.py` is read, never imported."""

from probes.core.scripts.script import READER_KEYS, Key
from probes.core.targets.adk import discovery
from probes.core.targets.target import API_KEY, KEY_HEADER, STOPS_FOR_A_VAR, Target

KEYS = (
    Key("endpoint", required=True, url=True, help="The server's address.", example="https://agents.example.com"),
    Key("app", required=True, help="One of the names that /list-apps gives.", example="support"),
    Key("user", help="The user's id. Without one, each conversation is a new user's, so that they share no memory."),
    Key("state", free=True, help="The state that a session starts with, as a JSON object.", example='{"plan": "pro"}'),
    *READER_KEYS,
    KEY_HEADER,
    API_KEY,
)

ADVICE = {
    "endpoint_wrong": "It is the address under which /list-apps answers, and the var app is one of those names.",
    "adapter_crashed": STOPS_FOR_A_VAR,
}

TARGET = Target(
    name="adk",
    title="The ADK server",
    keys=KEYS,
    dialect="adk",
    advice=ADVICE,
    discover=discovery.discover,
    from_capture=discovery.from_capture,
)
