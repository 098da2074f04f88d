"""Choosing the chat request among all that hold the prompt, and finding the other turns of its conversation."""

import re
from dataclasses import dataclass
from urllib.parse import unquote_plus

from probes.core.capture.formats.captured import Capture, Request, Response
from probes.core.capture.request import fields, signs, supplies, typed_text
from probes.core.capture.request.layout import Field, Layout, Place, walk
from probes.core.capture.request.typed_text import Typed
from probes.core.errors import Invalid

_MOST_CANDIDATES = 5
_LONGEST_PROMPT = 4000

_NOISE = re.compile(
    r"analytics|telemetry|metrics|beacon|sentry|segment|mixpanel|amplitude|posthog|datadog|typing|title|autocomplete"
    r"|suggest|draft|feedback|moderat|rename|(^|_)(collect|track|tracking|events?|logs?(?!_(in|on))|rum|capture|history|ping)(_|$)"
)
_ANALYTICS_PATH = re.compile(r"/(analytics|telemetry|metrics|beacon|collect|track|rum)/?$", re.IGNORECASE)
_CHAT = re.compile(r"chat|message|completion|convers|generate|stream|predict|invoke|(^|_)(ask|send|query|answer)(_|$)")


@dataclass(frozen=True)
class Candidate:
    index: int  # in the capture's requests
    typed: Typed
    layout: Layout
    is_newest: bool = True  # false where what the user typed stands only in the request's history
    is_partial: bool = False  # the user gave a part of the message, and `typed` is all of it

    @property
    def prompts(self) -> list[Field]:
        return [field for field in self.layout.fields() if field.holds_prompt]

    @property
    def is_named_as_a_prompt(self) -> bool:
        return any(signs.names_a_prompt(field.name) for field in self.prompts)


def candidates(capture: Capture, prompt: str) -> list[Candidate]:
    """Return the likeliest first."""
    if not prompt.strip():
        raise Invalid("Say what you typed into the chat, so that the request that holds it can be found.")
    if len(prompt) > _LONGEST_PROMPT:
        raise Invalid(f"What you typed has over {_LONGEST_PROMPT:,} characters. Capture a shorter message.")
    found = _holding(capture, prompt) or _holding(capture, prompt.strip().strip("\"'“”‘’"))
    if not found:
        raise Invalid(
            "No request in the capture holds what you typed. Give the message exactly as you sent it, and check that "
            "the capture was recording then. If the chat uses a WebSocket, export a HAR from Chrome or Edge."
        )
    plain = [candidate for candidate in found if not _is_websocket(capture.requests[candidate.index])]
    plain.sort(key=lambda candidate: -_score(candidate, capture.requests[candidate.index]))
    has_chat = plain and not is_noise(capture.requests[plain[0].index]) and plain[0].is_named_as_a_prompt
    if len(plain) < len(found) and not has_chat:
        raise Invalid("What you typed was sent over a WebSocket. Export a HAR from Chrome or Edge instead.")
    if all(_is_beacon(candidate, capture.requests[candidate.index]) for candidate in plain):
        raise Invalid(
            "What you typed is only in requests that report to analytics, and none of them gets a reply. "
            "Capture the chat's own request: keep recording until the reply has appeared."
        )
    return plain[:_MOST_CANDIDATES]


def is_noise(request: Request) -> bool:
    url = re.sub(r"^\w+://[^/]*|\?.*", "", request.url)
    operation = re.search(r'"operationName": ?"(\w+)"|\b(?:mutation|query) (\w+)', request.body[:2000])
    words = signs.snake(url[-200:]) + "_" + signs.snake(operation[1] or operation[2] if operation else "")
    return request.method.upper() == "OPTIONS" or bool(_NOISE.search(words))


def turns(capture: Capture, chosen: Candidate) -> list[Candidate]:
    """Return the requests that go to the same endpoint with a text in the prompt's place, in order."""
    found = []
    chosen_endpoint = endpoint(capture.requests[chosen.index])
    paths = [field.path for field in chosen.prompts if not field.is_inside_text]
    for index, request in enumerate(capture.requests):
        if index == chosen.index:
            found.append(chosen)
        elif endpoint(request) == chosen_endpoint and is_noise(request) == is_noise(capture.requests[chosen.index]):
            try:
                sent = fields.split(request, chosen.typed).fields()
            except Invalid:
                continue
            if text := next((field.text for field in sent if field.path in paths), "")[:_LONGEST_PROMPT].strip():
                typed = Typed.of(text)
                found.append(Candidate(index, typed, fields.split(request, typed)))
    return found


def endpoint(request: Request) -> tuple[str, ...]:
    segments = re.split(r"[?#]", request.url)[0].split("/")
    return request.method.upper(), *segments[:3], *(part for part in segments[3:] if not signs.is_like_an_id(part))


def _holding(capture: Capture, prompt: str) -> list[Candidate]:
    typed = Typed.of(prompt)
    word = max(re.split(r"[^a-z0-9]", prompt.lower()), key=len)
    found = []
    refusal = None
    for index, request in enumerate(capture.requests):
        if request.method.upper() == "OPTIONS" or word not in (request.url + request.body).lower():
            continue
        try:
            candidate = _candidate(index, request, typed, is_whole=prompt == capture.prompt)
        except Invalid as error:
            refusal = error if typed.places_in(unquote_plus(request.url + " " + request.body)) else refusal
            continue
        if candidate.prompts:
            found.append(candidate)
    if refusal and all(is_noise(capture.requests[candidate.index]) for candidate in found):
        raise refusal
    return found


def _candidate(index: int, request: Request, typed: Typed, *, is_whole: bool) -> Candidate:
    candidate = Candidate(index, typed, fields.split(request, typed))
    if not is_whole and 0 < len(whole := typed_text.whole_message(candidate.layout)) <= _LONGEST_PROMPT:
        return Candidate(index, Typed.of(whole), fields.split(request, Typed.of(whole)), is_partial=True)
    histories = candidate.layout.histories()
    if candidate.prompts or not any(typed.is_all_of(text) for messages in histories for text in messages.earlier):
        return candidate
    closing = [node for messages in histories for item in messages.closing for node in walk(item)]
    for field in closing or candidate.layout.fields():
        if isinstance(field, Field) and field.place is Place.BODY and field.text and signs.names_a_prompt(field.name):
            newest = Typed.of(field.text[:_LONGEST_PROMPT])
            return Candidate(index, newest, fields.split(request, newest), is_newest=False)
    return candidate


def _is_websocket(request: Request) -> bool:
    return request.url.lower().startswith(("ws:", "wss:")) or request.header("upgrade").lower() == "websocket"


def _is_beacon(candidate: Candidate, request: Request) -> bool:
    """A chat may have a name such as /events too, so the name alone decides only where it leaves no doubt."""
    path, response = _path(candidate), request.response
    if _CHAT.search(signs.snake(path)) or (response and (is_stream(response) or _has_prose(response, candidate))):
        return False
    is_an_event = all(".properties." in field.path for field in candidate.prompts)
    is_answered = response is not None and (response.status == 204 or bool(response.body.strip()))
    return bool(_ANALYTICS_PATH.search(path)) or (is_answered and (is_noise(request) or is_an_event))


def _path(candidate: Candidate) -> str:
    return "/".join(part if isinstance(part, str) else part.text for part in candidate.layout.segments)


def is_stream(response: Response) -> bool:
    content_type = response.header("content-type").lower()
    return "event-stream" in content_type or "ndjson" in content_type


def _has_prose(response: Response, candidate: Candidate) -> bool:
    texts = [leaf for _, leaf in supplies.outer_leaves(response) if isinstance(leaf, str)] or [response.body]
    return any(text.count(" ") >= 2 and not candidate.typed.is_all_of(text) for text in texts)


def _score(candidate: Candidate, request: Request) -> int:
    points = [
        (-8, is_noise(request)),
        (-4, not candidate.is_newest),
        (4, not candidate.is_partial and any(not field.is_inside_text for field in candidate.prompts)),
        (-6, all(field.place is Place.PATH for field in candidate.prompts)),
        (2, candidate.is_named_as_a_prompt),
        (2, bool(_CHAT.search(signs.snake(_path(candidate))))),
        (1, bool(candidate.layout.histories())),
        (1, candidate.layout.method == "POST"),
    ]
    if response := request.response:
        content_type = response.header("content-type").lower()
        streams = is_stream(response)
        points += [
            (4, streams),
            (3, _has_prose(response, candidate)),
            (-4, not response.body.strip() and not streams),
            (-5, response.status >= 300),
            (-8, content_type.startswith(("image/", "font/", "text/css", "text/javascript"))),
        ]
    return sum(weight for weight, applies in points if applies)
