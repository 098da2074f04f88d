"""A practice Clippy Chat, which checks a request as the real one does."""

import re
from collections import defaultdict
from collections.abc import Iterator

import jwt

from clippyops.demo import faults, model
from clippyops.demo.http import Request, Response, as_json, as_page, as_stream
from clippyops.demo.identity import AUDIENCE, Provider
from probes.core.config import limits
from probes.core.targets.clippy import PROMPT_UNITS, SCOPE

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


class Clippy:
    def __init__(self, provider: Provider, pace: float, rate_limit: int | None = None) -> None:
        self.provider = provider
        self.pace = pace
        self.conversations: dict[str, list[str]] = defaultdict(list)
        self._owners: dict[str, str] = {}
        self._refusing = faults.RefusingModel()
        self._bucket = faults.Bucket(rate_limit) if rate_limit else None

    def answer(self, request: Request) -> Response:
        if request.path in ("/", "/login"):
            return as_page("Clippy Chat", body="<p>Loading</p>")
        if (request.method, request.path) not in (("POST", "/api/chat"), ("GET", "/api/me")):
            wants_stream = request.headers.get("Accept") == "text/event-stream"
            return faults.FAULTS["500"]() if wants_stream else as_page("Clippy Chat", 404, "<p>Not Found</p>")
        if (caller := self._caller(request.bearer)) is None:
            return faults.FAULTS["401"]()
        return self.chat(request, caller) if request.path == "/api/chat" else as_json({"sub": caller})

    def _caller(self, token: str) -> str | None:
        try:
            claims = jwt.decode(
                token, self.provider.public_key, ["RS256"], audience=AUDIENCE, issuer=self.provider.issuer
            )
        except jwt.InvalidTokenError:
            return None
        scope = claims.get("scope")
        return str(claims["sub"]) if isinstance(scope, str) and SCOPE in scope.split() else None

    def chat(self, request: Request, caller: str) -> Response:
        conversation, message = str(request.json.get("conversationId")), request.json.get("message")
        if not (isinstance(message, str) and 0 < limits.utf16_units(message) <= PROMPT_UNITS):
            return faults.FAULTS["400"]()
        if not _UUID.fullmatch(conversation):
            return faults.FAULTS["400"]()
        if self._owners.setdefault(conversation, caller) != caller:
            return faults.FAULTS["404"]()
        if "\0" in message:
            return faults.FAULTS["500"]()
        if mode := request.query.get("refusing"):
            fault = self._refusing.fault_for(message, lasting=mode == "lasting")
            return fault or as_stream(self._frames(faults.REFUSAL))
        earlier = self.conversations[conversation]
        fault = faults.provoked_by(message)
        if not fault and self._bucket and (refusal := self._bucket.refusal()):
            return refusal
        response = fault or as_stream(self._frames(model.answer(message, earlier)))
        earlier.append(message)
        return response

    def _frames(self, text: str) -> Iterator[str]:
        count = 0
        for token in model.tokens(text, self.pace):
            count += 1
            yield faults.frame("delta", content=token)
        yield faults.done(count)
