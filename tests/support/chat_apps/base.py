"""What the chat apps share: a server, a page with a real site's noise, and a record of the accepted messages."""

import secrets
from dataclasses import dataclass
from http.cookies import SimpleCookie
from pathlib import Path

from clippyops.demo.http import Response, Server, as_json, as_page

USERNAME = "tester@example.com"
PASSWORD = "correct horse+battery&9"
SHARED_SCRIPT = Path(__file__).with_name("page.js")
CHAT_FORM = '<div id="log"></div><form id="chat"><textarea aria-label="Message"></textarea><button>Send</button></form>'
SIGN_IN_FORM = """<form id="sign-in" method="post" action="/login">
<input name="username" aria-label="Username"><input name="password" type="password" aria-label="Password">
<button>Sign in</button></form>"""


@dataclass(frozen=True)
class Message:
    prompt: str
    conversation: str | None


def reply_to(prompt):
    return f"Thank you for asking. Backwards, your message reads “{prompt[::-1]}”, and I hope that helps."


def in_pieces(text):
    return [text[start : start + 9] for start in range(0, len(text), 9)]


def refuse(status, reason):
    return as_json({"error": {"message": reason}}, status)


def cookie(request, name):
    found = SimpleCookie(request.headers.get("Cookie", "")).get(name)
    return found.value if found else ""


class ChatApp:
    name = ""
    script = ""  # defines ask(text), which returns the reply
    typed = ("What is your refund policy?",)
    has_sign_in = False
    has_conversations = True
    assets = 3

    def __init__(self):
        self.server = Server(self._answer)
        self.url = self.server.url
        self.requests = []
        self.messages = []
        self.secrets = [PASSWORD] if self.has_sign_in else []

    def __enter__(self):
        self.server.start()
        return self

    def __exit__(self, *_):
        self.server.stop()

    def route(self, request):
        """Return the answer to one of the app's own requests, or None if there is no such route."""
        raise NotImplementedError

    def new_secret(self, prefix=""):
        self.secrets.append(prefix + secrets.token_hex(16))
        return self.secrets[-1]

    def accept(self, prompt, conversation=None):
        self.messages.append(Message(prompt, conversation))
        return reply_to(prompt)

    def page(self, form="", **meta):
        tags = [f'<meta name="{name.replace("_", "-")}" content="{value}">' for name, value in meta.items()]
        tags += [f'<link rel="stylesheet" href="/assets/part-{number}.css">' for number in range(self.assets)]
        scripts = '<script src="/shared.js"></script><script src="/app.js"></script>'
        return as_page(self.name, body="".join(tags) + form + CHAT_FORM + scripts)

    def _answer(self, request):
        self.requests.append(request)
        return self._answer_shared(request) or self.route(request) or refuse(404, "There is no such route.")

    def _answer_shared(self, request):
        scripts = {"/shared.js": SHARED_SCRIPT.read_text, "/app.js": lambda: self.script}
        if request.path in scripts:
            return Response(200, scripts[request.path](), {"Content-Type": "text/javascript"})
        if request.path.startswith("/assets/"):
            return Response(200, "body { margin: 1em }", {"Content-Type": "text/css"})
        if request.path in ("/collect", "/api/typing", "/favicon.ico"):
            return as_json({"ok": True})
        return None
