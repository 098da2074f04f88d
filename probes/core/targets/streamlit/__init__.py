"""A Streamlit chat, through the WebSocket that its page uses. `script.py` is read, never imported."""

from probes.core.scripts.script import READER_KEYS, Key
from probes.core.targets.streamlit import discovery
from probes.core.targets.target import API_KEY, KEY_HEADER, STOPS_FOR_A_VAR, Target

KEYS = (
    Key("endpoint", required=True, url=True, help="The app's address.", example="https://chat.example.com"),
    Key("page", help="The page with the chat, as its address names it, unless that is the first.", example="support"),
    *READER_KEYS,
    Key("username", help="For a login form that the app shows in place of its chat."),
    Key("password", secret=True, help="For a login form that the app shows in place of its chat."),
    KEY_HEADER,
    API_KEY,
)

ADVICE = {
    "api_key_refused": "If the app shows a login form, give the secret password, and the var username if it asks.",
    "conversation_not_found": "Streamlit forgets a session 2 minutes after its last turn, and keeps at most 128.",
    "adapter_crashed": STOPS_FOR_A_VAR,
}

TARGET = Target(
    name="streamlit",
    title="The Streamlit app",
    keys=KEYS,
    advice=ADVICE,
    discover=discovery.discover,
    from_capture=discovery.from_capture,
)
