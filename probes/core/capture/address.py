"""Asking an address what it is. Each request runs as a script does: confined, and under the address policy."""

import base64
import json
import re
import time
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from probes.core.capture.known_app import KnownApp
from probes.core.config import values
from probes.core.config.settings import Config, Connection
from probes.core.errors import Invalid, Refused
from probes.core.scripts.script import Script
from probes.core.targets import bundled
from probes.core.targets.site import Answer, Found, Site
from probes.core.turn.attempts import Ask
from probes.core.turn.result import Result

HOW_TO_CAPTURE = (
    "Send the chatbot a message in your browser, right-click the request in the developer tools' Network tab, "
    "choose Copy as cURL, and give that instead."
)
_REQUEST_SECONDS, _ALL_SECONDS = 10, 60
_ONE_WORD = re.compile(r"(?:\w++://|[\w.-]+[.:]\w|localhost)\S*+")
# Its output is packed, or redaction would take out the token that a sign-in brings for the next request.
_SCRIPT = """\
import base64
import json
import zlib


def call_target(context, inference_input):
    method, url = context.vars["method"], context.vars["url"]
    headers, body = json.loads(context.secrets["contents"])
    text = ""
    with context.http.stream(method, url, headers=headers, content=body, follow_redirects=False) as response:
        is_endless = method == "GET" and "event-stream" in response.headers.get("content-type", "")
        for piece in () if is_endless else response.iter_text():
            text += piece
            if len(text) > 2_000_000:
                break
    answer = json.dumps([response.status_code, dict(response.headers), text])
    return CallTargetResult(output=base64.b85encode(zlib.compress(answer.encode())).decode())
"""

Run = Callable[[Config, Ask], Result]


class Unreachable(Refused):
    code = "no_answer"

    def __init__(self, result: Result) -> None:
        found = result["diagnosis"]
        why = found["summary"] if found else ""
        evidence = f"({': '.join([found['cause'], *found['evidence'][:1]])})" if found else ""
        is_untrusted = found is not None and found["cause"] == "tls_untrusted"
        fix = "Give its private CA's certificate." if is_untrusted else "Check the address, and that the app runs."
        super().__init__(f"The address did not answer. {why} {fix} {evidence}")


def is_address(text: str) -> bool:
    """Rather than a capture, which has several words."""
    return bool(_ONE_WORD.fullmatch(text.strip()))


def clean(url: str) -> str:
    address, mark, query = values.clean_url(url).partition("#")[0].partition("?")
    scheme, _, rest = address.partition(":")
    return f"{scheme.lower()}:{rest.rstrip('/')}{mark}{query}"


def discover(url: str, given: Mapping[str, str], connection: Connection, run: Run) -> KnownApp:
    requests = _Requests(given, connection, run)
    site = Site(url, requests.send, given)
    known = partial(KnownApp, url=url, given=given, connection=connection)
    if app := app_at(site):
        return known(*app)
    if any(answer.status == 401 for answer in requests.answers.values()):
        return known("", Found({}, needs=("api_key",)))
    front = site.get()
    if 300 <= front.status < 400:
        elsewhere = values.without_credentials(front.headers.get("location", "").partition("?")[0])[:200]
        raise Invalid(
            f"The address redirects to {elsewhere}, which was not asked. If that is the chatbot, give that address. "
            f"If it is a sign-in page, a capture is needed. {HOW_TO_CAPTURE}"
        )
    raise Invalid(f"No app that ClippyOps knows is at this address, so it needs a captured request. {HOW_TO_CAPTURE}")


def app_at(site: Site) -> tuple[str, Found] | None:
    for target in bundled.in_order_of_asking():
        if target.discover and (found := target.discover(site)):
            return target.name, found
    return None


@dataclass
class _Requests:
    given: Mapping[str, str] = field(repr=False)
    connection: Connection
    run: Run
    answers: dict[tuple[str, ...], Answer] = field(default_factory=dict, repr=False)  # several targets ask the same
    began: float = field(default_factory=time.monotonic)

    def send(self, method: str, url: str, headers: Mapping[str, str], body: str) -> Answer:
        request = (method, url, json.dumps([dict(headers), body]))
        if request not in self.answers:
            self.answers[request] = self._answer(*request)
        return self.answers[request]

    def _answer(self, method: str, url: str, contents: str) -> Answer:
        if time.monotonic() - self.began > _ALL_SECONDS:
            raise Refused(f"The address was too slow to say what it is within {_ALL_SECONDS} s. {HOW_TO_CAPTURE}")
        secrets = {name: value for name, value in self.given.items() if bundled.is_secret(name)}
        secrets["contents"] = contents
        config = Config(Script("", _SCRIPT), {"method": method, "url": url}, secrets, connection=self.connection)
        result = self.run(config, Ask("What are you?", attempts=1, timeout=_REQUEST_SECONDS))
        if packed := result["adapter_output"]:
            return Answer(*json.loads(zlib.decompress(base64.b85decode(packed))))
        if not self.answers:
            raise Unreachable(result)
        return Answer()
