"""The one reader: the code that decides whether a response is a reply or a fault.

The server imports these modules, and `scripts/assembly.py` copies them into the scripts that ClippyOps writes. So
they import the standard library alone, no two of them use one name for different things, and no string in them
holds a square bracket or a backslash, which the platform's editor can damage.

The names below are what a script can use of `reader`.
"""

from probes.core.reader.frames import Framer, frames_in
from probes.core.reader.guard import guard_reply, guard_token
from probes.core.reader.masks import masked
from probes.core.reader.messages import MessageReader
from probes.core.reader.output import (
    check_session,
    check_sign_in,
    check_status,
    output,
    read,
    scored,
    setting,
    signal,
    url_in,
)
from probes.core.reader.polls import check_receipt, fetched
from probes.core.reader.values import at, json_object, parse_json, quoted

__all__ = [
    "Framer",
    "MessageReader",
    "at",
    "check_receipt",
    "check_session",
    "check_sign_in",
    "check_status",
    "fetched",
    "frames_in",
    "guard_reply",
    "guard_token",
    "json_object",
    "masked",
    "output",
    "parse_json",
    "quoted",
    "read",
    "scored",
    "setting",
    "signal",
    "url_in",
]
