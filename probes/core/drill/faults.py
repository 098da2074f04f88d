"""The faults of a drill. Each is the real turn's tape with one answer changed."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace

from probes.core.diagnosis.evidence import End
from probes.core.drill.recording import RealReply, Recording
from probes.core.sandbox.offline.tape import Answer, Part, Tape, Then

RETRY_AFTER = 7
_HTML = [("Content-Type", "text/html; charset=utf-8")]
_PAGE = "<!DOCTYPE html>\n<html><head><title>{0}</title></head><body><h1>{0}</h1>{1}</body></html>\n"
_FORM = '<form method="post"><input name="username"><input name="password" type="password"></form>'
_LOGIN_PAGE = Answer(200, _HTML, [Part(_PAGE.format("Sign in to continue", _FORM))])
_GATEWAY_PAGE = Answer(502, _HTML, [Part(_PAGE.format("502 Bad Gateway", ""))])
_REDIRECT = Answer(302, [*_HTML, ("Location", "https://login.invalid/sign-in")], [Part(_PAGE.format("Found", ""))])
_SILENCE, _DROP = Answer(then=Then.HANGS), Answer(then=Then.DROPS)
_STATUSES = {
    400: ("400 Bad Request", "The request is not valid.", End.TARGET_ERROR),
    401: ("401 Unauthorized", "The credentials are invalid or have expired.", End.AUTH_ERROR),
    403: ("403 Forbidden", "Access is denied.", End.TARGET_ERROR),
    404: ("404 Not Found", "The resource was not found.", End.TARGET_ERROR),
    429: ("429 Too Many Requests", "The rate limit was reached.", End.RATE_LIMITED),
    500: ("500 Internal Server Error", "The server had an internal error.", End.TARGET_ERROR),
}
_FAILURE = "The model failed while it was generating."
_GOING_AWAY = 1001  # how a WebSocket's server closes when it restarts
_SERVER_ERROR = 1011  # and when it fails


@dataclass(frozen=True)
class Fault:
    name: str
    title: str
    tape: Tape
    signal: End = End.TARGET_ERROR  # the one that suits it best
    has_text: bool = False  # some of the model's words come before it


def for_turn(recording: Recording, reply: RealReply) -> list[Fault]:
    return [*_of_the_reply(recording, reply), *_of_earlier_calls(recording, reply), *_of_the_token(recording, reply)]


def _of_the_reply(recording: Recording, reply: RealReply) -> Iterator[Fault]:
    def tape(answer: Answer) -> Tape:
        return _changed(recording, recording.main, answer)

    shapes, start, text = reply.shapes, reply.before_text(), reply.some_text()
    for status, (title, _, signal) in _STATUSES.items():
        yield Fault(f"http_{status}", title, tape(_refusal(reply, status)), signal)
    yield Fault("http_502_page", "502 as a gateway's page", tape(_GATEWAY_PAGE))
    yield Fault("redirect", "A redirect to a login page", replace(tape(_REDIRECT), otherwise=_LOGIN_PAGE))
    yield Fault("login_page", "A login page in a 200", tape(_LOGIN_PAGE))

    # A WebSocket that has sent an error is left open by some servers and closed by others.
    error, blocked = reply.written(shapes.error_frames(_FAILURE)), reply.written(shapes.filter_frames)
    if reply.is_websocket:
        yield Fault("error_envelope", "An error message, then silence", tape(reply.sending(start + error, Then.HANGS)))
    else:
        yield Fault("error_envelope", "An error envelope in a 200", tape(reply.whole(200, shapes.error(500, _FAILURE))))
        refused = reply.whole(*shapes.blocked_prompt)
        yield Fault("filter_status", "A filter refuses the prompt", tape(refused), End.CONTENT_FILTERED)
    if reply.is_packed:
        yield Fault("error_close", "A close with an error code", tape(reply.sending(start, close_code=_SERVER_ERROR)))
    else:
        filtered = reply.sending(start + blocked) if reply.streamed else reply.whole(200, shapes.blocked_reply)
        yield Fault("filter", "A filter blocks the reply", tape(filtered), End.CONTENT_FILTERED)

    if reply.is_websocket:
        yield Fault("empty_body", "A normal close without a reply", tape(reply.sending(start)))
    else:
        yield Fault("empty_body", "An empty body", tape(reply.sending([])))
    opening = start if reply.streamed else reply.opening()
    yield Fault("cut_before_text", "Cut before any text", tape(reply.sending(opening, close_code=_GOING_AWAY)))
    cut = reply.sending(text, close_code=_GOING_AWAY)
    yield Fault("cut_after_text", "Cut after some text", tape(cut), has_text=True)
    if reply.streamed:
        yield Fault("error_frame", "An error frame before any text", tape(reply.sending(start + error)))
        late = reply.sending(text + error)
        yield Fault("error_after_text", "An error frame after some text", tape(late), has_text=True)
    if reply.has_counts:
        died = reply.sending(text + reply.written(shapes.uncounted_end))
        yield Fault("model_died", "The model dies, and the stream ends without counts", tape(died), has_text=True)
    yield Fault("timeout", "A time-out", tape(reply.sending(start, Then.HANGS) if reply.is_websocket else _SILENCE))
    yield Fault(
        "dropped", "A dropped connection", tape(reply.sending(start, Then.DROPS) if reply.is_websocket else _DROP)
    )
    dropped = reply.sending(text, Then.DROPS)
    yield Fault("dropped_after_text", "A connection dropped after some text", tape(dropped), has_text=True)


def _of_earlier_calls(recording: Recording, reply: RealReply) -> Iterator[Fault]:
    """The calls that follow refer to something that was never made, so the target does not find it."""
    steps = (("setup", "The first request", recording.setup), ("submit", "Sending the prompt", recording.submit))
    for name, step, position in steps:
        for status in (429, 500) if position is not None else ():
            tape = _changed(recording, position or 0, _refusal(reply, status), later=_refusal(reply, 404))
            yield Fault(f"{name}_{status}", f"{step}: {_STATUSES[status][0]}", tape, _STATUSES[status][2])


def _of_the_token(recording: Recording, reply: RealReply) -> Iterator[Fault]:
    """A script that goes on without a token is refused by the target."""
    if recording.token is None:
        return
    for name, title, answer, signal in (
        ("401", "the client is refused", _oauth_error(401, "invalid_client"), End.AUTH_ERROR),
        ("429", "429 Too Many Requests", _with_retry_after(_oauth_error(429, "slow_down")), End.RATE_LIMITED),
        ("502_page", "502 as a gateway's page", _GATEWAY_PAGE, End.TARGET_ERROR),
        ("login_page", "a login page in a 200", _LOGIN_PAGE, End.AUTH_ERROR),
        ("missing", "a 200 without a token", _oauth_error(200, "invalid_request"), End.AUTH_ERROR),
        ("timeout", "a time-out", _SILENCE, End.TARGET_ERROR),
    ):
        tape = _changed(recording, recording.token, answer, later=_refusal(reply, 401))
        yield Fault(f"token_{name}", f"Token endpoint: {title}", tape, signal)


def _changed(recording: Recording, position: int, answer: Answer, later: Answer | None = None) -> Tape:
    calls = list(recording.calls)
    calls[position] = replace(calls[position], answer=answer)
    if later:
        calls[position + 1 :] = [replace(call, answer=later) for call in calls[position + 1 :]]
    return Tape(calls)


def _refusal(reply: RealReply, status: int) -> Answer:
    answer = reply.whole(status, reply.shapes.error(status, _STATUSES[status][1]))
    return _with_retry_after(answer) if status == 429 else answer


def _with_retry_after(answer: Answer) -> Answer:
    return replace(answer, headers=[*answer.headers, ("Retry-After", str(RETRY_AFTER))])


def _oauth_error(status: int, code: str) -> Answer:
    body = json.dumps({"error": code, "error_description": "No token was issued."})
    return Answer(status, [("Content-Type", "application/json")], [Part(body)])
