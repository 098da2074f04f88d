"""What a turn tells whoever is watching it. Every event is already redacted."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Event(NamedTuple):
    """`kind` is one of:

    step       `name`, `at` (ms) and `detail`: a point on the timeline
    delta      `text`: more of the reply
    chunk      `text`: more of a response that only the adapter can read
    reset      the text so far is not the reply after all
    retry      `cause`, `wait` (s) and `renew`: another attempt follows
    rung       one check of a validation
    heartbeat  nothing happened; a write lets a server notice that its client has gone
    result     the result object; always last
    """

    kind: str
    data: Mapping[str, Any]


HEARTBEAT = Event("heartbeat", {})
