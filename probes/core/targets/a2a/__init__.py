"""An agent that speaks the Agent2Agent protocol. `script.py` is read, never imported."""

from probes.core.scripts.script import READER_KEYS, Key
from probes.core.targets.a2a import discovery
from probes.core.targets.target import API_KEY, KEY_HEADER, STOPS_FOR_A_VAR, Target

KEYS = (
    Key(
        "endpoint",
        required=True,
        url=True,
        help="The agent's address, or its card's. With a method, the URL that takes its JSON-RPC requests.",
        example="https://agent.example.com",
    ),
    Key(
        "method",
        help=f"Only for an agent without a usable card: one of {', '.join(discovery.METHODS)}.",
        example="SendStreamingMessage",
    ),
    *READER_KEYS,
    KEY_HEADER,
    API_KEY,
)

ADVICE = {
    "endpoint_wrong": "It is the address under which /.well-known/agent-card.json answers, unless method is set.",
    "adapter_crashed": STOPS_FOR_A_VAR,
}

TARGET = Target(
    name="a2a",
    title="The A2A agent",
    keys=KEYS,
    dialect="a2a",
    advice=ADVICE,
    discover=discovery.discover,
    from_capture=discovery.from_capture,
)
