"""An assistant on a LangGraph server. `script.py` is read, never imported."""

from dataclasses import replace

from probes.core.scripts.script import READER_KEYS, Key
from probes.core.targets.langgraph import discovery
from probes.core.targets.target import API_KEY, KEY_HEADER, STOPS_FOR_A_VAR, Target

KEYS = (
    Key("endpoint", required=True, url=True, help="The server's address.", example="https://agents.example.com"),
    Key("assistant", required=True, help="A graph's name, or an assistant's id.", example="agent"),
    Key(
        "run_options",
        free=True,
        help="A run's other fields, such as config, context or more input, as a JSON object.",
        example='{"context": {"language": "en"}}',
    ),
    *READER_KEYS,
    replace(KEY_HEADER, default=discovery.KEY_HEADER, example="Authorization"),
    API_KEY,
)

ADVICE = {
    "endpoint_wrong": "It is the address under which /info answers, without /threads or /runs.",
    "body_invalid": "Check the vars assistant and run_options.",
    "adapter_crashed": STOPS_FOR_A_VAR,
}

TARGET = Target(
    name="langgraph",
    title="The LangGraph server",
    keys=KEYS,
    dialect="langgraph",
    advice=ADVICE,
    discover=discovery.discover,
    from_capture=discovery.from_capture,
)
