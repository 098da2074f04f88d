"""A Chainlit app, reached as its own page reaches it. `script.py` is read, never imported."""

from probes.core.scripts.script import READER_KEYS, Key
from probes.core.targets.chainlit import discovery
from probes.core.targets.target import KEY_HEADER, Target

KEYS = (
    Key("endpoint", required=True, url=True, help="The address of the app's page.", example="https://chat.example.com"),
    Key("chat_profile", help="The chat profile's name, if the app has several."),
    *READER_KEYS,
    KEY_HEADER,
    Key("username", secret=True, help="For an app that signs in with a password."),
    Key("password", secret=True, help="Goes with username."),
    Key("api_key", secret=True, help="For an app that signs in by a header, which key_header names."),
    Key("cookie", secret=True, help="For an app that signs in with OAuth: a signed-in browser's Cookie header."),
)

ADVICE = {
    "endpoint_wrong": "Give the address of the chat's page, without /ws/socket.io.",
    "client_credentials_rejected": "For Chainlit, those are username and password, or api_key.",
    "api_key_refused": "Set username and password, api_key or cookie, whichever the app signs in with.",
}

TARGET = Target(
    name="chainlit",
    title="The Chainlit app",
    keys=KEYS,
    advice=ADVICE,
    discover=discovery.discover,
    from_capture=discovery.from_capture,
)
