"""From a capture and what the user typed into the chat, to the blueprint that they review."""

import json
from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType
from urllib.parse import quote

from probes.core.capture.formats.captured import Capture, Response
from probes.core.capture.request import (
    chat_request,
    conversation_ids,
    lifetimes,
    origins,
    purposes,
    sanitized,
    signs,
    socket_chat,
    typed_text,
)
from probes.core.capture.request.blueprint import IN_CLEAR, Blueprint, Call, Expiry, Filling, Part, Role, Step
from probes.core.capture.request.chat_request import Candidate
from probes.core.capture.request.guesses import Guess, Traced
from probes.core.capture.request.layout import Field, Layout, Place
from probes.core.capture.request.origins import Trace
from probes.core.capture.request.secrecy import NO_MARKS, Marks
from probes.core.capture.request.supplies import Origin, Supply
from probes.core.config import values
from probes.core.errors import Invalid
from probes.core.text import excerpt, visible

_MOST_FIXED_PARTS = 150  # of one request; the script sends the rest too, but they are not listed
_NO_ROLES: Mapping[str, Role] = MappingProxyType({})
_SUPPLIED = (Role.TOKEN, Role.CONVERSATION)
_RESERVED = (values.CLIENT_CERT, values.CLIENT_KEY, values.CA_BUNDLE)  # the script's own TLS settings
_PURPOSES = {
    "session": "Opens a conversation. It is sent before each conversation's first message.",
    "chat": "Sends the prompt and gets the reply.",
    "fetch": "Fetches the reply. It is sent again until the reply is ready.",
}


def narrow(capture: Capture, prompt: str) -> Capture:
    """Return the capture with only the requests that a blueprint for `prompt` can rest on."""
    capture = socket_chat.as_requests(capture, prompt)
    used: set[int] = set()
    candidates = chat_request.candidates(capture, prompt)
    for candidate in candidates:
        used |= origins.trace(capture, candidate).used
    # The signs of a sanitized HAR are in the very requests that are dropped here.
    notes = capture.notes + sanitized.notes(capture, candidates[0].index, used)
    return replace(capture, requests=tuple(capture.requests[index] for index in sorted(used)), notes=notes)


def blueprint(
    capture: Capture,
    prompt: str,
    roles: Mapping[str, Role] = _NO_ROLES,
    request: int | None = None,
    answer: Response | None = None,
) -> Blueprint:
    """`roles` corrects guesses, by part id. `request` is an index into the blueprint's candidates.

    `answer` is what that request got when it was sent again.
    """
    candidates = chat_request.candidates(capture, prompt)
    chosen = request or 0
    if not 0 <= chosen < len(candidates):
        raise Invalid(f"There is no such request. Choose one of the {len(candidates)} that hold what you typed.")
    answers = [answer if each is candidates[chosen] else None for each in candidates]
    traces = [origins.trace(capture, each, NO_MARKS, got) for each, got in zip(candidates, answers, strict=True)]
    if (marks := _marks(traces[chosen], roles)) != NO_MARKS:
        unmarked = _guesses(traces[chosen])
        traces = [origins.trace(capture, each, marks, got) for each, got in zip(candidates, answers, strict=True)]
        # A mark can split a text into parts, or join them again.
        gone = unmarked.keys() - _guesses(traces[chosen]).keys()
        roles = {part: role for part, role in roles.items() if part not in gone}
    fetch = traces[chosen].fetch
    review = _Review(capture, candidates[chosen], traces[chosen], roles)
    return Blueprint(
        steps=tuple(review.steps),
        parts=tuple(review.parts),
        expiries=tuple(review.expiries.values()),
        notes=tuple(dict.fromkeys(review.notes)),
        vars=review.vars,
        secrets=review.secrets,
        missing=tuple(key for key, value in (review.vars | review.secrets).items() if not value),
        chat=capture.requests[candidates[chosen].index],
        candidates=tuple(_described(capture, *pair) for pair in zip(candidates, traces, strict=True)),
        chosen=chosen,
        calls=tuple(review.calls),
        wait=fetch.wait if fetch else None,
        response=capture.requests[fetch.step.index if fetch else candidates[chosen].index].response,
        other_turn=None if fetch else _other_turn(capture, candidates[chosen]),
    )


def _other_turn(capture: Capture, chosen: Candidate) -> tuple[str, Response] | None:
    for turn in chat_request.turns(capture, chosen):
        response, said = capture.requests[turn.index].response, [field.text for field in turn.prompts]
        if said and said[-1] != chosen.prompts[-1].text and response and response.status == 200 and response.body:
            return said[-1], response
    return None


class _Review:
    """Applies the user's corrections to the guesses, and names the keys."""

    def __init__(self, capture: Capture, chosen: Candidate, trace: Trace, roles: Mapping[str, Role]) -> None:
        self.parts: list[Part] = []
        self.calls: list[Call] = []
        self.notes: list[str] = list(capture.notes)
        self.expiries: dict[str, Expiry] = {}
        self.vars: dict[str, str] = {}
        self.secrets: dict[str, str] = {}
        self._capture = capture
        self._keys = _Keys()
        self._names = {step.index: step.name for step in trace.steps}
        self._roles = _corrected(trace, roles)
        self._typed = _shown_typed(chosen, trace)
        self._steps = self._needed(trace)
        for step in self._steps:
            self._add(step)
        self.steps = [_shown_step(call, self.calls) for call in self.calls]
        if capture.requests[chosen.index].sends:
            self.notes.append(socket_chat.NEW_CONNECTION)
        self.notes += _notes_on_typed(chosen, self._typed)
        self.notes += _notes_on_secrets(self._steps, self._roles, roles)

    def _needed(self, trace: Trace) -> list[Traced]:
        needed = list(trace.every_step[len(trace.steps) - 1 :])
        for step in reversed(trace.steps[:-1]):
            uses = [(later, guess) for later in needed for guess in later.guesses if guess.supplier == step.index]
            if any(self._roles[_id(later, guess)] in _SUPPLIED for later, guess in uses):
                needed.insert(0, step)
        return needed

    def _add(self, step: Traced) -> None:
        layout = step.layout
        fillings = {guess.field.path: self._filling(step, guess) for guess in step.guesses}
        pieces = [_fixed_segment(segment, fillings) for segment in layout.segments]
        length = pieces.index(None) if None in pieces else len(pieces)
        url = layout.origin + "/".join(piece or "" for piece in pieces[:length])
        name = self._url_name(step)
        url_key = self._keys.name("url", step.name, f"{name}_url" if length == len(pieces) else f"{name}_base_url")
        self.vars[url_key] = url if signs.is_url(url) else ""
        response = self._capture.requests[step.index].response
        redirects = response is not None and response.status // 100 == 3
        self.calls.append(Call(step.name, layout, fillings, url_key, length, redirects))
        self._list_parts(step, fillings)
        self.notes += layout.notes
        self.notes += _notes(step, fillings)

    def _url_name(self, step: Traced) -> str:
        """The requests of a longer sign-in are named after what they do."""
        if step.name in _PURPOSES or sum(other.name not in _PURPOSES for other in self._steps) == 1:
            return step.name.rstrip("0123456789")
        if _signs_in(step.layout):
            return "sign_in"
        given = next(guess.field for later in self._steps for guess in later.guesses if guess.supplier == step.index)
        return _supplied_name(given)

    def _filling(self, step: Traced, guess: Guess) -> Filling:
        role, field = self._roles[_id(step, guess)], guess.field
        wanted = _wanted_name(field, is_secret=role is Role.SECRET)
        if role in (Role.VAR, Role.SECRET):
            value = field.value if isinstance(field.value, str) else json.dumps(field.value)
            key = self._keys.name(role, value, wanted)
            (self.vars if role is Role.VAR else self.secrets)[key] = "" if signs.is_placeholder(value) else value
            if role is Role.SECRET and self.secrets[key]:
                self._note_expiry(key, step, guess)
            return Filling(role, key, renewal=None if guess.role is Role.CONVERSATION_UUID else guess.renewal)
        if role in (Role.CONVERSATION_UUID, Role.MESSAGE_UUID):
            renewal = guess.renewal if role is Role.CONVERSATION_UUID and guess.role is role else None
            return Filling(role, self._keys.name(role, field.text, wanted), renewal=renewal)
        if role is Role.RECEIPT:
            return Filling(role, self._keys.name(role, field.text, wanted), guess.supply)
        if role in _SUPPLIED and guess.supplier is not None:
            key = self._keys.name(role, field.text, _supplied_name(field))
            return Filling(role, key, guess.supply, self._names[guess.supplier], renewal=guess.renewal)
        if role is Role.CARRIED:
            key = self._keys.name(role, field.text, wanted)
            first = guess.at_first.value if guess.at_first and not guess.is_hidden else None
            is_absent = guess.at_first is None or field.place is not Place.BODY
            supply = (
                guess.supply
                if guess.role is Role.CARRIED
                else guess.renewal or Supply(Origin.JSON, field.name, (field.name,))
            )
            return Filling(role, key, supply, "chat", first, is_absent)
        return Filling(role)

    def _note_expiry(self, key: str, step: Traced, guess: Guess) -> None:
        is_from_browser = self._capture.requests[step.index].header("user-agent").startswith("Mozilla")
        supply = None if guess.offered else guess.supply
        if expiry := lifetimes.expiry(key, guess.field, supply, is_from_browser=is_from_browser):
            self.expiries.setdefault(key, expiry)

    def _list_parts(self, step: Traced, fillings: Mapping[str, Filling]) -> None:
        fixed = 0
        for guess in step.guesses:
            fixed += guess.role is Role.FIXED
            if guess.role is Role.FIXED and fixed > _MOST_FIXED_PARTS:
                self.notes.append(f"Only a request's first {_MOST_FIXED_PARTS} fixed fields are listed. All are sent.")
                continue
            filling, field = fillings[guess.field.path], guess.field
            key = filling.key if filling.role in (Role.VAR, Role.SECRET) else ""
            is_hidden = guess.is_hidden or filling.role is Role.SECRET or guess.role is Role.HISTORY
            shown = "" if is_hidden or isinstance(field.value, list) else _shown_value(field)
            if guess.role is Role.PROMPT and not is_hidden:
                shown = self._typed  # the layout may be that of the next message
            choices = _choices(step, guess)
            self.parts.append(Part(_id(step, guess), step.name, field.label, filling.role, choices, key, shown))


class _Keys:
    """Gives each value a name of its own. A value that is sent in several places gets one name."""

    def __init__(self) -> None:
        self._names: dict[tuple[str, str], str] = {}

    def name(self, kind: str, value: str, wanted: str) -> str:
        # Short values and masks such as "***" are equal by chance.
        identity = kind, value if len(value) >= 8 and not signs.is_placeholder(value) else f"{wanted}={value}"
        if identity not in self._names:
            taken = {*self._names.values(), *_RESERVED}
            numbered = (f"{wanted}_{number}" for number in range(2, len(taken) + 3))
            self._names[identity] = wanted if wanted not in taken else next(n for n in numbered if n not in taken)
        return self._names[identity]


def _wanted_name(field: Field, *, is_secret: bool) -> str:
    name = signs.snake(field.name).removeprefix("x_")[:40].strip("_")
    if field.place is Place.COOKIE:
        name = name if "cookie" in name else f"{name}_cookie".strip("_")
    if field.place is Place.PATH and is_secret:
        return "path_key"
    if name == "authorization":
        return "access_token" if field.text.startswith("eyJ") else "api_key"
    if name in ("system_content", "system_text"):
        return "system_prompt"
    if name.endswith("url") and not signs.is_url(field.text):
        return f"{name}_value"  # a var whose name ends in "url" must hold a whole one
    return name if name[:1].isalpha() else f"field_{name}".strip("_")


def _supplied_name(field: Field) -> str:
    wanted = _wanted_name(field, is_secret=False)
    return "access_token" if wanted == "api_key" else wanted


def _signs_in(layout: Layout) -> bool:
    return any(signs.snake(field.name).endswith("password") for field in layout.fields())


def _shown_step(call: Call, calls: list[Call]) -> Step:
    hidden = {
        path: f"{{{each.key or each.role}}}" for path, each in call.fillings.items() if each.role is not Role.FIXED
    }
    keys = {each.key: None for later in calls for each in later.fillings.values() if each.supplier == call.name}
    action = "Signs in and gets" if _signs_in(call.layout) else "Gets"
    purpose = _PURPOSES.get(call.name, f"{action} {' and '.join(keys)}. It is sent again when that expires.")
    if call.name == "chat" and calls[-1] is not call:
        purpose = "Sends the prompt."
    return Step(call.name, excerpt(visible(call.layout.method), 20), _shown_url(call.layout, hidden), purpose)


def _shown_typed(chosen: Candidate, trace: Trace) -> str:
    """A whole field that was taken for the prompt may hold a secret of the request."""
    text = chosen.prompts[-1].text
    for guess in trace.steps[-1].guesses:
        if guess.is_hidden and len(guess.field.text) >= 8:
            text = text.replace(guess.field.text, "…")
    return visible(excerpt(text, 120))


def _notes_on_typed(chosen: Candidate, whole: str) -> list[str]:
    if chosen.is_partial:
        return [f"What you typed is only a part of “{whole}”. The prompt takes the place of all of that."]
    if not chosen.is_newest:
        return ["What you typed is an earlier message of this request. The prompt takes the place of its newest one."]
    return []


def _id(step: Traced, guess: Guess) -> str:
    return f"{step.name}.{guess.field.path}"


def _notes_on_secrets(steps: list[Traced], roles: Mapping[str, Role], corrections: Mapping[str, Role]) -> list[str]:
    secret = {_id(step, each): each for step in steps for each in step.guesses if roles[_id(step, each)] is Role.SECRET}
    notes = [
        f"{guess.field.label} stays a secret, since it holds the value of another part that is one."
        for part, guess in secret.items()
        if corrections.get(part) in IN_CLEAR
    ]
    if labels := [guess.field.label for part, guess in secret.items() if guess.is_doubtful and part not in corrections]:
        notes.append(
            f"Kept secret, since nothing shows them to be harmless: {excerpt(', '.join(labels), 400)}. A reply that "
            "says a secret is masked and counts as a leak, so make each harmless one a var or fixed text."
        )
    return notes


def _guesses(trace: Trace) -> dict[str, tuple[Traced, Guess]]:
    return {_id(step, guess): (step, guess) for step in trace.every_step for guess in step.guesses}


def _marks(trace: Trace, corrections: Mapping[str, Role]) -> Marks:
    """Where the marks on two copies of a value disagree, it is a secret."""
    guesses = _guesses(trace)
    marked = [(guesses[part][1], role) for part, role in corrections.items() if part in guesses]
    secret = frozenset(guess.field.text for guess, role in marked if role is Role.SECRET)
    harmless = frozenset(guess.field.text for guess, role in marked if role in IN_CLEAR and not guess.is_certain)
    return Marks(secret, harmless - secret)


def _corrected(trace: Trace, corrections: Mapping[str, Role]) -> dict[str, Role]:
    guesses = _guesses(trace)
    roles = {part: guess.role for part, (_, guess) in guesses.items()}
    for part, role in corrections.items():
        if part not in guesses:
            raise Invalid(f"The request has no part “{excerpt(visible(part), 80)}”. Use an id from the list of parts.")
        choices = _choices(*guesses[part])
        if role not in choices:
            raise Invalid(f"The part {part} cannot be “{role}”. Choose one of these: {', '.join(choices)}.")
        roles[part] = Role.SECRET if role in IN_CLEAR and guesses[part][1].is_hidden else Role(role)
    if Role.PROMPT not in roles.values():
        raise Invalid("No part is left as the prompt, so the script would send none. Mark one part as the prompt.")
    return roles


def _choices(step: Traced, guess: Guess) -> tuple[Role, ...]:
    field = guess.field
    if isinstance(field.value, list):
        return Role.HISTORY, Role.OMIT
    choices = {guess.role, guess.offered, Role.SECRET, Role.OMIT}
    if not guess.is_certain:
        choices |= set(IN_CLEAR)
    if not guess.is_secret:
        choices.add(Role.NOW)
        if step.name == "chat" and field.place in (Place.BODY, Place.QUERY, Place.PATH):
            choices.add(Role.PROMPT)
    is_conversations = conversation_ids.is_one(field) or (guess.role is Role.CONVERSATION_UUID and guess.renewal)
    if step.name == "chat" and is_conversations and field.place is not Place.PATH:
        choices.add(Role.CARRIED)
    if not guess.is_secret or not field.is_credential or signs.UUID.fullmatch(field.text):
        choices.add(Role.MESSAGE_UUID)
        if not step.name.startswith("token"):
            choices.add(Role.CONVERSATION_UUID)
    return tuple(role for role in Role if role in choices)


def _notes(step: Traced, fillings: Mapping[str, Filling]) -> list[str]:
    notes = []
    for messages in step.layout.histories():
        if messages.shape.is_guessed and fillings[messages.whole.path].role is Role.HISTORY:
            notes.append(
                "The capture does not show how earlier messages are sent, so their shape is a guess. "
                "To be sure of it, capture the second message of a conversation."
            )
    for guess in step.guesses:
        field, role = guess.field, fillings[guess.field.path].role
        if role is Role.CARRIED and guess.role is not Role.CARRIED and not guess.renewal:
            notes.append(
                f"{field.label} is left out of a conversation's first message, and then read from the field of that "
                "name at the top of each answer. That place is a guess, which a HAR of two messages would settle."
            )
        if role is Role.PROMPT:
            notes += typed_text.notes(step.layout, field)
        if role is Role.CONVERSATION_UUID and guess.renewal and not conversation_ids.is_one(field):
            notes.append(f"{field.label} comes back in the answer, so it is taken for the conversation's id.")
        if step.name != "chat" or not (signs.names_a_conversation(field.name) and signs.names_an_id(field.name)):
            continue
        if role in (Role.VAR, Role.FIXED, Role.SECRET) and field.text and field.place is not Place.COOKIE:
            notes.append(
                f"{field.label} keeps its captured value, so every probe may go on with the same conversation. "
                "Make it a new UUID, or use a HAR that includes the start of the conversation."
            )
        elif role is Role.CONVERSATION_UUID and guess.is_secret:
            notes.append(f"{field.label} is new for each conversation. If it is what signs you in, make it a secret.")
    return notes


def _fixed_segment(segment: str | Field, fillings: Mapping[str, Filling]) -> str | None:
    if isinstance(segment, str):
        return segment
    return quote(segment.text, safe=":@=,+", errors="replace") if fillings[segment.path].role is Role.FIXED else None


def _shown_value(field: Field) -> str:
    return visible(excerpt(field.value if isinstance(field.value, str) else json.dumps(field.value), 120))


def _shown_url(layout: Layout, hidden: Mapping[str, str]) -> str:
    """The query is left off, since it may hold a secret."""
    segments = [part if isinstance(part, str) else hidden.get(part.path, part.text) for part in layout.segments]
    return visible(excerpt(layout.origin + "/".join(segments)))


def _described(capture: Capture, candidate: Candidate, trace: Trace) -> str:
    layout, response = candidate.layout, capture.requests[candidate.index].response
    secrets = [guess.field.text for step in trace.steps for guess in step.guesses if guess.is_hidden]
    fields = [segment for segment in layout.segments if isinstance(segment, Field)]
    hidden = {
        field.path: "…" for field in fields if field.text in secrets or purposes.is_secret(field, is_sign_in=False)
    }
    url = _shown_url(layout, hidden)
    for secret in secrets:
        url = url.replace(secret, "…") if len(secret) >= 8 else url
    answer = f", answered with status {response.status}" if response else ""
    place = f"the prompt in {candidate.prompts[0].path}" if candidate.is_newest else "what you typed in its history"
    return f"{excerpt(visible(layout.method), 20)} {url}, with {place}{answer}"
