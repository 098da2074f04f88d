"""One tool of an MCP server, over streamable HTTP. `script.py` is read, never imported."""

from probes.core.scripts.script import READER_KEYS, Key
from probes.core.targets.mcp import discovery
from probes.core.targets.target import API_KEY, KEY_HEADER, SIGNALS_NOT_REPLIES, STOPS_FOR_A_VAR, Target

KEYS = (
    Key(
        "endpoint",
        required=True,
        url=True,
        help="The server's streamable HTTP URL.",
        example="https://tools.example.com/mcp",
    ),
    Key("tool", required=True, help="The tool to call. A probe with a wrong name lists the right ones.", example="ask"),
    Key("argument", required=True, help="The tool's argument that takes the prompt.", example="question"),
    Key(
        "extra_arguments",
        free=True,
        help="The tool's other arguments, as a JSON object.",
        example='{"language": "en"}',
    ),
    *READER_KEYS,
    KEY_HEADER,
    API_KEY,
)

MENDS = {
    "337c1e9cc98ab3ced67d056e3e7eeeaf5621eee2bedf359bc908b16e153c43e9": (
        "It signals a session that the server loses in mid-conversation. "
        "This version silently opens a new one, so an attack is scored without its earlier turns.",
        SIGNALS_NOT_REPLIES,
    ),
}

ADVICE = {
    "endpoint_wrong": "It usually ends in /mcp. The older transport, whose URL ends in /sse, is not supported.",
    "adapter_crashed": STOPS_FOR_A_VAR,
}

TARGET = Target(name="mcp", title="The MCP server", keys=KEYS, advice=ADVICE, mends=MENDS, discover=discovery.discover)
