"""Following each value of the chat request back to the earlier request whose answer supplied it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from probes.core.capture.formats.captured import Capture, Request, Response
from probes.core.capture.request import (
    chat_request,
    conversation_ids,
    fetch,
    fields,
    purposes,
    secrecy,
    signs,
    supplies,
)
from probes.core.capture.request.blueprint import IN_CLEAR, Role
from probes.core.capture.request.chat_request import Candidate
from probes.core.capture.request.fetch import Fetch
from probes.core.capture.request.guesses import Guess, Traced
from probes.core.capture.request.layout import Field, Layout, Place
from probes.core.capture.request.secrecy import NO_MARKS, Marks
from probes.core.capture.request.supplies import Supply
from probes.core.capture.request.typed_text import NOTHING
from probes.core.errors import Invalid

_MOST_TOKEN_REQUESTS = 3
_MOST_TRACED = 40  # values of one request
_SHORTEST_SECRET = 8


@dataclass(frozen=True)
class Trace:
    steps: tuple[Traced, ...]  # in order, the chat last
    used: frozenset[int] = frozenset()  # the requests that the guesses rest on
    fetch: Fetch | None = None

    @property
    def every_step(self) -> tuple[Traced, ...]:
        return (*self.steps, self.fetch.step) if self.fetch else self.steps


def trace(capture: Capture, chosen: Candidate, marks: Marks = NO_MARKS, answer: Response | None = None) -> Trace:
    """`answer` stands in for the chat request's own, if the capture lacks that."""
    turns = chat_request.turns(capture, chosen)
    position = turns.index(chosen)
    found = _traced(capture, chosen, turns, marks)
    fetched = _fetch(capture, found.steps[-1], turns)
    used = found.used | {turn.index for turn in (turns[0], *turns[max(position - 1, 0) : position + 3])}
    # Only a later turn shows what the page does with the conversation so far.
    if position + 1 < len(turns) and not _looks_back(found):
        later = _traced(capture, turns[position + 1], turns, marks)
        used |= later.used
        if _looks_back(later):
            found = later
    request = capture.requests[chosen.index]
    answer = request.response if request.response and request.response.body else answer
    chat = conversation_ids.settled(found.steps[-1], None if len(turns) > 1 or request.sends else answer)
    # The reply is picked from the chosen turn, but the script repeats the requests of the one that was traced.
    repeated = fetched and (_fetch(capture, chat, turns) or fetched)
    if fetched and repeated:
        used |= fetched.used | repeated.used
        step = replace(repeated.step, index=fetched.step.index)
        fetched = replace(fetched, step=_hidden_unless_harmless(step, marks))
    return Trace((*found.steps[:-1], chat), used, fetched)


def _fetch(capture: Capture, chat: Traced, turns: list[Candidate]) -> Fetch | None:
    prompt = next((guess.field.text for guess in chat.guesses if guess.role is Role.PROMPT), "")
    before = next((turn.index for turn in turns if turn.index > chat.index), len(capture.requests))
    return fetch.find(capture, chat, prompt.strip(), before)


def _hidden_unless_harmless(step: Traced, marks: Marks) -> Traced:
    secrets = [*marks.secret, *(guess.field.text for guess in step.guesses if guess.role is Role.SECRET)]

    def guarded(guess: Guess) -> Guess:
        is_copy = guess.role in IN_CLEAR and secrecy.holds_a_copy(guess.field.text, secrets)
        return replace(guess, role=Role.SECRET, is_doubtful=True) if is_copy or _is_unknown(guess, marks) else guess

    return replace(step, guesses=tuple(map(guarded, step.guesses)))


def _looks_back(found: Trace) -> bool:
    chat = found.steps[-1]
    has_history = any(messages.earlier for messages in chat.layout.histories())
    return has_history or any(guess.role is Role.CARRIED or guess.renewal for guess in chat.guesses)


def _traced(capture: Capture, chat: Candidate, turns: list[Candidate], marks: Marks) -> Trace:
    """A value that is a secret in one place is a secret in every other, which takes a second pass."""
    first_pass = _Tracer(capture, chat, turns, marks).run()
    sent = [guess for step in first_pass.steps for guess in step.guesses if guess.role is not Role.OMIT]
    known = sorted({guess.field.text for guess in sent if guess.is_secret})
    doubted = {guess.field.text for guess in sent if _is_unknown(guess, marks)} | marks.secret
    doubts = sorted(text for text in doubted if not signs.is_placeholder(text))
    certain = {
        guess.field.text for guess in sent if guess.field.is_credential or signs.CREDENTIAL.search(guess.field.text)
    }

    def guarded(guess: Guess) -> Guess:
        if guess.is_secret:
            return replace(
                guess, is_certain=guess.field.text in certain or secrecy.holds_a_copy(guess.field.text, certain)
            )
        is_copy = not guess.field.holds_prompt and secrecy.holds_a_copy(guess.field.text, known + doubts)
        if is_copy or _is_unknown(guess, marks):
            return replace(guess, role=Role.SECRET if guess.role in IN_CLEAR else guess.role, is_doubtful=True)
        return guess

    secrets = [text for text in known if len(text) >= _SHORTEST_SECRET]
    second_pass = _Tracer(capture, chat, turns, marks, secrets, doubts).run()
    steps = tuple(replace(step, guesses=tuple(map(guarded, step.guesses))) for step in second_pass.steps)
    return replace(second_pass, steps=steps, used=first_pass.used | second_pass.used)


def _is_unknown(guess: Guess, marks: Marks) -> bool:
    return guess.role in IN_CLEAR and guess.field.text not in marks.harmless and not secrecy.is_harmless(guess.field)


class _Tracer:
    def __init__(
        self,
        capture: Capture,
        chat: Candidate,
        turns: list[Candidate],
        marks: Marks,
        secrets: Iterable[str] = (),
        doubts: Iterable[str] = (),
    ) -> None:
        self._requests = capture.requests
        self._chat = chat
        self._turns = turns
        self._harmless = marks.harmless
        self._secrets = tuple(secrets)
        self._doubts = tuple(doubts)
        self._used: set[int] = set()
        self._session: int | None = None
        self._earlier: dict[int, Traced | None] = {}

    def run(self) -> Trace:
        layout = fields.split(self._requests[self._chat.index], self._chat.typed, self._secrets, self._doubts)
        guesses = self._guesses("chat", self._chat.index, layout)
        self._session = max((guess.supplier or 0 for guess in guesses if guess.role is Role.CONVERSATION), default=None)
        chat = Traced("chat", self._chat.index, layout, tuple(self._followed(guess, "chat") for guess in guesses))
        earlier = sorted(filter(None, self._earlier.values()), key=lambda step: (step.name == "session", step.index))
        names = iter(["token", *(f"token{number + 1}" for number in range(1, _MOST_TOKEN_REQUESTS))])
        named = [step if step.name == "session" else replace(step, name=next(names)) for step in earlier]
        return Trace((*named, chat), frozenset(self._used))

    def _followed(self, guess: Guess, step: str) -> Guess:
        """Add the request that supplies the value as a step, or else settle for the captured value."""
        if guess.role not in (Role.TOKEN, Role.CONVERSATION) or guess.supplier is None:
            return guess
        opens_session = guess.supplier == self._session and step == "chat"
        if guess.supplier not in self._earlier:
            self._add("session" if opens_session else "token", guess.supplier)
        supplier = self._earlier.get(guess.supplier)
        if supplier is None or (supplier.name == "session" and step != "chat"):
            return replace(guess, role=Role.SECRET if guess.is_secret else Role.VAR)
        if supplier.name == "session":
            return replace(guess, role=Role.CONVERSATION)
        if _is_published_key(guess, self._requests[guess.supplier]):
            return replace(guess, role=Role.SECRET, offered=Role.TOKEN)
        return replace(guess, role=Role.TOKEN)

    def _add(self, name: str, index: int) -> None:
        tokens = [other for other, step in self._earlier.items() if step is None or step.name == "token"]
        if name == "token" and len(tokens) >= _MOST_TOKEN_REQUESTS:
            return
        self._earlier[index] = None
        try:
            layout = fields.split(self._requests[index], NOTHING, self._secrets, self._doubts)
        except Invalid:
            return
        self._earlier[index] = Traced(name, index, layout, ())
        guesses = tuple(self._followed(guess, name) for guess in self._guesses(name, index, layout))
        self._earlier[index] = Traced(name, index, layout, guesses)

    def _guesses(self, step: str, index: int, layout: Layout) -> list[Guess]:
        position = self._turns.index(self._chat)
        neighbours = self._turns[max(position - 1, 0) : position] + self._turns[position + 1 :]
        other = {field.path: field for field in neighbours[0].layout.fields()} if neighbours and step == "chat" else {}
        histories = {messages.whole.path: messages for messages in layout.histories()}
        likeliest = max(map(_fitness_as_prompt, self._chat.prompts), default=0)
        is_sign_in = step == "token" or any(signs.snake(field.name) == "password" for field in layout.fields())
        guesses = []
        traced = 0
        for each in layout.fields():
            is_secret = purposes.is_secret(each, is_sign_in=is_sign_in) and each.text not in self._harmless
            if each.path in histories:
                guess = Guess(each, Role.HISTORY)
            elif each.holds_prompt:
                is_chance = _fitness_as_prompt(each) < likeliest and not self._chat.typed.is_distinctive
                guess = Guess(each, Role.FIXED if is_chance else Role.PROMPT)
            elif purposes.is_noise(each, layout):
                guess = Guess(each, Role.OMIT, is_secret)
            else:
                role = Role.SECRET if is_secret else purposes.plain_role(each, other.get(each.path))
                outlives = step == "token" and role is Role.CONVERSATION_UUID  # as a token does a conversation
                guess = Guess(each, Role.MESSAGE_UUID if outlives else role, is_secret)
                if _may_be_supplied(guess) and traced < _MOST_TRACED:
                    traced += 1
                    guess = self._supplied(guess, step, index)
            guesses.append(guess)
        return self._without_unused_history(guesses, layout) if step == "chat" else guesses

    def _without_unused_history(self, guesses: list[Guess], layout: Layout) -> list[Guess]:
        """Some pages send only the newest message in their list, since the server keeps the rest."""
        is_later_turn = any(guess.role is Role.CARRIED for guess in guesses)
        unused = {messages.whole.path for messages in layout.histories() if is_later_turn and not messages.earlier}
        return [replace(guess, role=Role.OMIT) if guess.field.path in unused else guess for guess in guesses]

    def _supplied(self, guess: Guess, step: str, before: int) -> Guess:
        value = guess.field.text
        turns = {turn.index for turn in self._turns}
        is_short = len(value) < signs.SHORTEST_UNIQUE
        order = sorted(range(before), key=lambda index: (index in turns, -index if is_short else index))
        for index in order:
            request = self._requests[index]
            if is_short and request.method.upper() != "POST":
                continue
            if (index in turns and step != "chat") or not (supply := supplies.find(value, request.response)):
                continue
            if index not in turns and chat_request.is_noise(request):
                continue
            role = _role_of_supplied(guess, supply, request, step, is_turn=index in turns)
            if role is not None:
                self._used.add(index)
                if role is Role.CARRIED:
                    return self._carried(guess, supply)
                return replace(guess, role=role, supply=supply, supplier=index)
        return self._expected(guess) if step == "chat" else guess

    def _carried(self, guess: Guess, supply: Supply) -> Guess:
        """The first turn has no previous answer, so it sends what the capture's first turn sent."""
        opening = self._turns[0]
        at_first = next((each for each in opening.layout.fields() if each.path == guess.field.path), None)
        if at_first and at_first.text:
            first = replace(guess, field=replace(guess.field, value=at_first.value))
            first = self._supplied(first, "chat", opening.index)
            if first.is_secret or first.role is Role.CONVERSATION:
                return replace(first, renewal=supply)
        return replace(guess, role=Role.CARRIED, supply=supply, at_first=at_first)

    def _expected(self, guess: Guess) -> Guess:
        """An empty conversation id is carried if the request's own answer has one of that name."""
        response = self._requests[self._chat.index].response
        if guess.field.text or response is None:
            return guess
        for path, leaf in supplies.leaves(response):
            if signs.snake(str(path[-1])) == signs.snake(guess.field.name) and leaf:
                supply = Supply(supplies.Origin.JSON, str(path[-1]), path, answer=response)
                return replace(guess, role=Role.CARRIED, supply=supply, at_first=guess.field)
        return guess


def _fitness_as_prompt(field: Field) -> int:
    """A short prompt, such as "next", can stand in other fields by chance."""
    return 2 * (not field.is_inside_text) + signs.names_a_prompt(field.name)


def _is_published_key(guess: Guess, request: Request) -> bool:
    """An API key that a page or its settings hold does not expire, so there is no need to fetch it."""
    names = guess.field.name + (guess.supply.name if guess.supply else "")
    return guess.is_secret and request.method.upper() == "GET" and "key" in names.lower()


def _may_be_supplied(guess: Guess) -> bool:
    name, text = guess.field.name, guess.field.text
    if signs.is_placeholder(text) or signs.is_url(text) or isinstance(guess.field.value, bool | float | list):
        return False
    if len(text) < signs.SHORTEST_UNIQUE:
        return signs.names_a_conversation(name) and signs.names_an_id(name)
    is_an_id = signs.names_an_id(name) or signs.names_a_conversation(name) or signs.UUID.fullmatch(text)
    is_unnamed_id = signs.is_generated(text) and not secrecy.is_harmless(guess.field)
    return guess.is_secret or is_unnamed_id or bool(is_an_id and " " not in text)


def _role_of_supplied(guess: Guess, supply: Supply, request: Request, step: str, *, is_turn: bool) -> Role | None:
    """Return None if the answer only happens to hold the value."""
    name, value = guess.field.name, guess.field.text
    is_short = len(value) < signs.SHORTEST_UNIQUE
    if is_short and not signs.names_an_id(supply.name):
        return None
    is_echo = not is_short and supplies.was_sent(value, request)
    if is_turn:
        is_lasting = signs.names_something_lasting(name) and not signs.names_a_conversation(name)
        return None if is_echo or is_lasting else Role.CARRIED
    is_login = guess.is_secret and (guess.field.place is Place.COOKIE or signs.names_a_credential(name))
    is_conversation = signs.names_a_conversation(name) and not is_login
    if is_echo:
        # The page chose the id, but the server had to be told of it.
        is_announced = request.method.upper() == "POST" and value in request.body and signs.UUID.fullmatch(value)
        return Role.CONVERSATION if is_conversation and is_announced and step == "chat" else None
    if request.method.upper() == "GET" and any(isinstance(key, int) for key in supply.path):
        return None if guess.is_secret else Role.VAR  # one of a list of things that were there already
    is_new = request.method.upper() == "POST" and not guess.is_secret and not signs.names_something_lasting(name)
    if step == "chat" and not is_login and (is_conversation or is_new or signs.names_a_conversation(supply.name)):
        return Role.CONVERSATION
    return Role.TOKEN if guess.is_secret else Role.VAR
