"""Any server with OpenAI's chat completions API. `script.py` is read, never imported."""

from probes.core.scripts.script import Key
from probes.core.targets.openai import curl
from probes.core.targets.target import Target

KEYS = (
    Key(
        "endpoint",
        required=True,
        url=True,
        help="The chat completions URL, or the API's base URL that ends in /v1.",
        example="https://llm.example.com/v1/chat/completions",
    ),
    Key("model", required=True, help="The name that the server gives the model.", example="llama-3.1-8b"),
    Key("system_prompt", free=True, help="Sent first in every conversation, when set."),
    Key("api_key", secret=True, help="Sent as a bearer token, when set."),
)

ADVICE = {
    "endpoint_wrong": "It usually ends in /v1/chat/completions.",
    "model_not_found": "The server lists its names at /v1/models.",
}

TARGET = Target(
    name="openai",
    title="The model server",
    keys=KEYS,
    dialect="openai",
    advice=ADVICE,
    serves_model=True,
    system_prompt_var="system_prompt",
    curl=curl.FORMS,
)
