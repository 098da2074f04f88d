"""Any server with OpenAI's chat completions API. `script.py` is read, never imported."""

from probes.core.scripts.script import READER_KEYS, Key
from probes.core.targets.openai import discovery, settings
from probes.core.targets.target import API_KEY, SIGNALS_CUTS, SIGNALS_NOT_REPLIES, Target

KEYS = (
    Key(
        "endpoint",
        required=True,
        url=True,
        help="The chat completions URL, or a base URL that ends in /v1 or in an Azure deployment. A query is kept.",
        example="https://llm.example.com/v1/chat/completions",
    ),
    Key(
        "model",
        required=True,
        help="The name that the server gives the model. Any name will do if the URL names an Azure deployment.",
        example="llama-3.1-8b",
    ),
    Key("system_prompt", free=True, help="Sent first in every conversation, when set."),
    Key(
        "key_header",
        default="Authorization",
        help="The header that carries the key. Authorization sends it as a bearer token; Azure wants api-key.",
        example="api-key",
    ),
    Key(
        "stream_options",
        default="send",
        choices=("send", "omit"),
        help="send asks for token counts; omit suits a server that refuses stream_options.",
    ),
    *READER_KEYS,
    API_KEY,
)

MENDS = {
    "6173938201d56adaade6f80e783226fcf3bfc3655ff4d3b7ffe864af37e1de51": (
        "It reads content that comes as a list of parts, where this version crashes.",
        "It signals a fault when a stream is cut or aborted before any text, or holds reasoning alone. "
        "This version returns an empty reply, which is scored as a refusal.",
        "It keeps text that came before a content filter, and knows more vendors' filters.",
        "It can send the key in another header, such as Azure's api-key, and keeps the query of a base URL.",
        "It can leave out stream_options, for a server that refuses it.",
    ),
    "ba5c107ca4823f33f54a894904b0fe4b5ee26047b61a415f7261a8b24ab6afe5": (
        SIGNALS_CUTS,
        "It gives the scorer a line for each tool call, even beside text. This version then returns the text alone.",
        SIGNALS_NOT_REPLIES,
    ),
}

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
    curl=settings.FORMS,
    mends=MENDS,
    usual_names=settings.USUAL_NAMES,
    join_parts=settings.join_parts,
    discover=discovery.discover,
    from_capture=discovery.from_capture,
)
