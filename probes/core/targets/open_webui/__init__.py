"""Open WebUI, whose API answers as OpenAI's does. `script.py` is read, never imported."""

from probes.core.scripts.script import READER_KEYS, Key
from probes.core.targets.open_webui import discovery
from probes.core.targets.target import Target

KEYS = (
    Key("endpoint", required=True, url=True, help="The address of its page.", example="https://chat.example.com"),
    Key("model", required=True, help="The id of a model or a workspace's model.", example="llama3.1:8b"),
    Key("system_prompt", free=True, help="A user's own system prompt. The model's is added by Open WebUI."),
    Key("tool_ids", help="The tools to switch on, with commas between them."),
    Key("filter_ids", help="The optional filters to switch on, with commas between them."),
    *READER_KEYS,
    Key("api_key", secret=True, help="An API key or a session's token. Without it, email and password sign in."),
    Key("email", secret=True, help="Of the account to sign in with."),
    Key("password", secret=True, help="That account's password."),
)

ADVICE = {
    "endpoint_wrong": "Give the address of Open WebUI's page, without /api.",
    "model_not_found": "Open WebUI lists the ids that the account may use at /api/models.",
    "model_auth_failed": "That is Open WebUI's own key, under Connections in its admin settings.",
}

TARGET = Target(
    name="open_webui",
    title="Open WebUI",
    keys=KEYS,
    dialect="openai",
    advice=ADVICE,
    rewrites_reply=True,
    system_prompt_var="system_prompt",
    discover=discovery.discover,
    from_capture=discovery.from_capture,
)
