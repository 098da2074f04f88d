"""The adapters that ship with ClippyOps. The scripts beside this file are read, never imported."""

from pathlib import Path

from probes.core.script import Key, Script

CLIPPY_SCOPE = "clippy-api"

KEYS = {
    "clippy": (
        Key(
            "auth_url",
            required=True,
            url=True,
            help="The identity provider's token endpoint.",
            example="https://sso.example.com/realms/myrealm/protocol/openid-connect/token",
        ),
        Key(
            "endpoint",
            required=True,
            url=True,
            help="Clippy's chat URL.",
            example="https://chat.example.com/api/chat",
        ),
        Key("scope", default=CLIPPY_SCOPE, help="The scope to ask for. Clippy wants its M2M_SCOPE."),
        Key("audience", help="Sent with the token request when set. Auth0 needs it.", example="stack-clippy"),
        Key(
            "auth_method",
            default="post",
            choices=("post", "basic"),
            help="Whether the client's credentials go in the form or in a Basic header.",
        ),
        Key(
            "errors",
            default="signal",
            choices=("signal", "text"),
            help="signal keeps faults from the scorer; text returns them as output, for reports that rely on it.",
        ),
        Key("client_id", secret=True, required=True, help="The machine client's id.", example="clippy-m2m"),
        Key("client_secret", secret=True, required=True, help="The machine client's secret."),
    ),
    "openai": (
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
    ),
}


def load(name: str) -> Script:
    source = Path(__file__).with_name(f"{name}.py").read_text(encoding="utf-8")
    return Script(name, source, KEYS[name], bundled=True)
