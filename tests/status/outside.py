"""The target, the platform and the webhook, each with a log. What may be claimed follows from those logs alone."""

import threading
from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta

from clippyops.demo import identity
from clippyops.demo.http import Response, Server, as_json
from tests.support.target import CHAT, SECRET, TOKEN, reply

WORKS, REFUSES = "works", "refuses"
HANGS, ACTS_AND_HANGS, ACTS_LATE = "hangs", "acts and hangs", "hangs and acts later"
WE_DIE, ACTS_AND_WE_DIE = "we die", "acts and we die"
FATES = (WORKS, ACTS_AND_HANGS, REFUSES, ACTS_AND_WE_DIE, HANGS, WE_DIE)
HANGING, FATAL = (HANGS, ACTS_AND_HANGS, ACTS_LATE), (WE_DIE, ACTS_AND_WE_DIE)
ACTING = (WORKS, ACTS_AND_HANGS, ACTS_AND_WE_DIE)
REFUSES_TOKEN, FAILS_VALIDATION = "refuses a token", "fails its validation"
_MAY_LAND_FOR = timedelta(minutes=10)  # so a read that comes sooner after an unanswered write need not settle it


class Line:
    """A request that gets no answer. It is held until its sender has given up, so no test depends on a speed."""

    def __init__(self, process):
        self._process = process
        self._arrived, self._given_up = threading.Semaphore(0), threading.Semaphore(0)

    def leave_unanswered(self, fate):
        if fate in FATAL:
            self._process.kill()
        else:
            self._arrived.release()
            self._given_up.acquire(timeout=120)
        raise ConnectionAbortedError

    def give_up(self):
        assert self._arrived.acquire(timeout=120)
        self._given_up.release()


class Chatbot:
    """The practice target."""

    def __init__(self, target, process):
        self.mood, self.was_validated = WORKS, False
        self.log = []  # of each request: its step, and whether it passed
        self._target, self._process, self._over = target, process, threading.Event()
        target.on(TOKEN, self._token)
        target.on(CHAT, self._chat)
        self.accept(SECRET)

    def accept(self, secret):
        self._target.provider.clients[identity.CLIENT_ID] = identity.Client(secret)

    def close(self):
        self._over.set()

    @property
    def faults(self):
        """Return the steps whose last request failed."""
        return {step for step, passed in dict(self.log).items() if not passed}

    @property
    def last_failure(self):
        return max((at for at, (_, passed) in enumerate(self.log) if not passed), default=-1)

    @property
    def last_reply(self):
        """One on a cached token, while fresh ones are refused, does not count."""
        well = {"token": True, "chat": True}
        replies = (at for at, (step, _) in enumerate(self.log) if step == "chat" and dict(self.log[: at + 1]) == well)
        return max(replies, default=-1)

    def _token(self, request):
        refusal = as_json({"error": "invalid_client"}, 401)
        answer = refusal if self.mood == REFUSES_TOKEN else self._target.provider.answer(request)
        self.log.append(("token", answer.status == 200))
        return answer

    def _chat(self, request):
        self.was_validated = not request.bearer  # a validation ends by asking whether strangers get in
        if self.was_validated:
            return None
        self.log.append(("chat", self.mood in (WORKS, REFUSES_TOKEN)))
        if self.mood == HANGS:
            self._process.run_out_of_time()
            self._over.wait()
            raise ConnectionAbortedError
        return as_json({"detail": "Internal Server Error"}, 500) if self.mood == REFUSES else reply("Hello", " there.")


@dataclass
class Contact:
    """An adapter or a target, as it was when a request last told of it or changed it."""

    state: str = "none"
    values: dict | None = None
    existed: bool = False
    refused: bool = False  # the last push of it
    unanswered: bool = False  # a write, which nothing has settled since
    written_at: timedelta = timedelta()
    secrets_in_doubt: bool = False  # no read shows secrets, so only an answered write ends this

    @property
    def claims(self):
        """Return what may be said of it."""
        true = {self.state, "gone"} if self.existed and self.state == "none" else {self.state}
        return true | ({"refused"} if self.refused else set()) | ({"unknown"} if self.unanswered else set())


@dataclass
class Trouble:
    """What becomes of the requests of one action. Its write number `at` meets `fate`; with None, every request does."""

    fate: str = WORKS
    at: int | None = None
    lasts: bool = False  # every request after that write is refused
    writes: list = field(default_factory=list)

    def fate_of(self, method):
        if self.at is None or (method != "GET" and len(self.writes) == self.at):
            return self.fate
        return REFUSES if self.lasts and len(self.writes) > self.at else WORKS


class Tenant:
    """The stand-in for the platform."""

    def __init__(self, platform, process):
        self.adapter, self.target, self.trouble = Contact(), Contact(), Trouble()
        self.line, self._platform, self._process = Line(process), platform, process
        platform.adapters.clear()
        platform.targets.stored.clear()
        platform.server.answer = self._answer

    def will_hang(self, method, path):
        return path != "/token" and not self._process.is_dead and self.trouble.fate_of(method) in HANGING

    def catch_up(self):
        """Carry out the write that was only late."""
        if self.trouble.fate == ACTS_LATE:
            for request in self.trouble.writes[self.trouble.at :][:1]:
                self._platform.answer(request)
                self._log(request, None)

    def change(self, how):
        """Do what somebody can do in the platform's own console."""
        if how == "deactivate the adapter":
            for adapter in self._platform.adapters.values():
                adapter["status"] = "DRAFT"
            return
        self._platform.targets.stored.clear()
        if how == "delete both":
            self._platform.adapters.clear()

    def _answer(self, request):
        if self._process.is_dead:  # it would have sent nothing more
            raise ConnectionAbortedError
        if request.path == "/token":
            return self._platform.answer(request)
        fate = self.trouble.fate_of(request.method)
        if request.method != "GET":
            self.trouble.writes.append(request)
        self._platform.validation_passes = fate != FAILS_VALIDATION
        self._platform.targets.validated_as = "FAILED" if fate == FAILS_VALIDATION else "ACTIVE"
        acts = fate in (*ACTING, FAILS_VALIDATION)
        answer = self._platform.answer(request) if acts else as_json({"detail": "Forbidden"}, 403)
        is_answered = fate not in (*HANGING, *FATAL)
        self._log(request, answer.status if is_answered else None)
        return answer if is_answered else self.line.leave_unanswered(fate)

    def _log(self, request, status):
        if request.path.startswith("/adapters/v1/target"):
            contact, held = self.target, self._platform.targets.stored
        elif request.path.startswith("/adapters/v1/adapters") and not request.path.endswith("/validate"):
            contact, held = self.adapter, self._platform.adapters
        else:
            return
        assert len(held) <= 1, "A push has made a second one."
        thing = next(iter(held.values()), None)
        if request.method == "GET":
            if status not in (200, 404):
                contact.refused |= bool(self.trouble.writes)  # a push reads before it writes again
                return
            contact.unanswered &= self._process.ahead - contact.written_at < _MAY_LAND_FOR
        elif status is None:
            contact.written_at = self._process.ahead
            contact.unanswered = contact.secrets_in_doubt = True
        elif status >= 400:
            contact.refused = True
            return
        else:
            contact.refused = contact.unanswered = contact.secrets_in_doubt = False
        contact.existed |= bool(thing)
        contact.state = thing["status"].lower().replace("failed", "refused") if thing else "none"
        contact.values = {it["key"]: it["value"] for it in thing.get("variables", ())} if thing else None


class Hook:
    """A webhook. Each of its paths is an address of its own."""

    def __init__(self, process):
        self.fate, self.line, self._process = WORKS, Line(process), process
        self.log = []  # of each request: its path, its title and its fate
        self._server = Server(self._answer)
        self._server.start()

    def close(self):
        self._server.stop()

    def url(self, path):
        return self._server.url.replace("http", "json") + path

    @property
    def heard(self):
        return [title for _, title, fate in self.log if fate in ACTING]

    @property
    def acknowledged(self):
        return Counter(title for _, title, fate in self.log if fate == WORKS)

    @property
    def taken_in_silence(self):
        """Return the titles that it took without saying so, and has not acknowledged since."""
        last = {title: fate for _, title, fate in self.log if fate in ACTING}
        return Counter(title for title, fate in last.items() if fate != WORKS)

    @property
    def unanswered(self):
        return Counter(title for _, title, fate in self.log if fate not in (WORKS, REFUSES))

    def last_fate_at(self, path):
        return next((fate for at, _, fate in reversed(self.log) if at == path), None)

    def _answer(self, request):
        if self._process.is_dead:
            raise ConnectionAbortedError
        self.log.append((request.path, request.json["title"], self.fate))
        if self.fate in (WORKS, REFUSES):
            return Response(200 if self.fate == WORKS else 403)
        return self.line.leave_unanswered(self.fate)
