"""A Gradio chat, through the queue that its page uses."""

from probes.core.scripts.script import READER_KEYS, Key
from probes.core.targets.gradio import discovery
from probes.core.targets.target import API_KEY, KEY_HEADER, STOPS_FOR_A_VAR, Target

KEYS = (
    Key("endpoint", required=True, url=True, help="The app's address.", example="https://chat.example.com"),
    Key("api_name", help="Which chat, if the app has several. A probe lists their names.", example="chat"),
    Key(
        "inputs",
        free=True,
        help="Values for the page's other inputs, as a JSON object by label. The rest keep their defaults.",
        example='{"Temperature": 0}',
    ),
    *READER_KEYS,
    Key("username", help="For Gradio's own login."),
    Key("password", secret=True, help="For Gradio's own login."),
    KEY_HEADER,
    API_KEY,
)

ADVICE = {
    "client_credentials_rejected": "For Gradio, these are the var username and the secret password.",
    "app_error": "Gradio tells why its function failed only in its log, unless it is launched with show_error=True.",
    "endpoint_wrong": "Give the address of the app's page, without /gradio_api.",
    "adapter_crashed": STOPS_FOR_A_VAR,
}

TARGET = Target(
    name="gradio",
    title="The Gradio app",
    keys=KEYS,
    advice=ADVICE,
    discover=discovery.discover,
    from_capture=discovery.from_capture,
)
