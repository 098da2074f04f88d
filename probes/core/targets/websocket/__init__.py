"""A chat over a WebSocket, in a shape that its vars describe. `script.py` is read, never imported."""

from probes.core.scripts.script import READER_KEYS, Key
from probes.core.targets.target import API_KEY, KEY_HEADER, SIGNALS_CUTS, SIGNALS_NOT_REPLIES, STOPS_FOR_A_VAR, Target

_FORMATS = ("json", "text")

KEYS = (
    # A URL may start with ws:// or wss:// only where it is free.
    Key("endpoint", required=True, url=True, free=True, help="The chat's URL.", example="wss://chat.example.com/ws"),
    Key("prompt_format", default="json", choices=_FORMATS, help="json sends an object; text sends the bare prompt."),
    Key("prompt_field", default="message", help="The field for the prompt. Dots lead inside.", example="data.text"),
    Key("extra_fields", free=True, help="The message's other fields, as a JSON object.", example='{"type": "chat"}'),
    Key(
        "conversation_field",
        help="When set, this field gets a UUID that stays the same through a conversation.",
        example="conversation_id",
    ),
    Key("greetings", default="0", help="How many messages the server sends first. They are skipped."),
    Key("reply_format", default="json", choices=_FORMATS, help="json reads reply_field; text takes whole messages."),
    Key("reply_field", default="reply", help="The field with the reply. Dots lead inside.", example="choices.0.text"),
    Key("reply_when", help="When set, only JSON messages with this field=value hold the reply.", example="type=delta"),
    Key(
        "end_marker",
        help="What ends a reply: a field=value, a whole message such as [DONE], close, or first if it is one message. "
        "Left blank, the reply ends when the chat says so, closes or goes quiet.",
        example="type=done",
    ),
    Key("quiet_seconds", default="3", help="Without an end_marker, how long a silence ends the reply."),
    Key("reply_seconds", default="60", help="How long to wait for the whole reply, up to 95."),
    *READER_KEYS,
    KEY_HEADER,
    Key("key_parameter", help="When set, the key goes in this query parameter and in no header.", example="token"),
    API_KEY,
)

MENDS = {
    "a28002504b738b3da9e57a274f7d111923bed73d5cc09625566c9cc373d4c3d2": (
        "Without an end_marker, it reads until the chat says that it is done, closes or goes quiet. "
        "This version has only the first message scored, which may be one word.",
        SIGNALS_CUTS,
        SIGNALS_NOT_REPLIES,
    ),
}

ADVICE = {
    "timeout": "If messages did come, compare them with greetings, reply_format, reply_field and reply_when.",
    "adapter_crashed": STOPS_FOR_A_VAR,
}

TARGET = Target(name="websocket", title="The chat server", keys=KEYS, advice=ADVICE, mends=MENDS)
