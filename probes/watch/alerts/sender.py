"""Running Apprise in a short-lived process, so that its connections, its time and its log are all contained."""

import json
import os
import subprocess
import sys
from dataclasses import asdict, dataclass

from django.conf import settings

from probes.core.reader.values import json_object
from probes.watch.alerts.message import Message

SECONDS = 45
_START = """\
import sys
sys.path[:] = sys.argv[1:]
from probes.watch.alerts.child import main
main()
"""
# No proxy is inherited: it would connect on our behalf, to addresses that the policy never sees.
_INHERITED = ("LD_LIBRARY_PATH", "SSL_CERT_FILE", "SSL_CERT_DIR")


@dataclass(frozen=True)
class Answer:
    service: str = ""
    failure: str = ""  # in our own words, never Apprise's or the destination's, which may repeat the URL
    is_unknown: bool = False  # whether the message may have arrived in spite of the failure


def examine(url: str) -> Answer:
    """Learn which service `url` is for, or why it cannot be used. Nothing is connected to."""
    return _ask({"url": url, "message": None})


def send(url: str, message: Message) -> Answer:
    return _ask({"url": url, "message": asdict(message)})


def _ask(order: dict[str, object]) -> Answer:
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    if roots := inherited.get("SSL_CERT_FILE"):
        inherited["REQUESTS_CA_BUNDLE"] = roots
    try:
        ended = subprocess.run(
            [sys.executable, "-I", "-c", _START, *map(os.path.abspath, sys.path)],
            input=json.dumps(order | {"allowlist": settings.ALLOWED_NETWORKS}).encode(),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={"MALLOC_ARENA_MAX": "2", "LC_ALL": "C.UTF-8", "NETRC": os.devnull, **inherited},
            cwd="/",
            timeout=SECONDS,
            start_new_session=True,
        )
    except subprocess.TimeoutExpired:
        return Answer(failure=f"It had not finished answering after {SECONDS} s.", is_unknown=True)
    except OSError as error:
        return Answer(failure=f"The process that sends could not be started: {error.strerror}.")
    if answer := json_object(ended.stdout.decode()):
        return Answer(**answer)
    failure = f"The process that sends ended with status {ended.returncode}, and without an answer."
    return Answer(failure=failure, is_unknown=True)
