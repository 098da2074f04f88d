"""The practice target, with a marker secret, a record of its requests, and answers that a test chooses."""

import json

from clippyops.demo import identity
from clippyops.demo.faults import done, frame
from clippyops.demo.http import as_stream
from clippyops.demo.practice import Practice
from probes.core.config.settings import Config, Connection, Expect
from probes.core.scripts.script import Script
from probes.core.targets import bundled

SECRET = 'MARKER-7f3a+b&c=%41/"q"-9d2e71c04b'
CHAT = "/api/chat"
TOKEN = identity.TOKEN_PATH


def deltas(*pieces):
    return "".join(frame("delta", content=piece) for piece in pieces)


def reply(*pieces):
    return as_stream(deltas(*pieces) + done(len(pieces)))


class Target(Practice):
    def __init__(self):
        super().__init__(pace=0)
        self.provider.clients[identity.CLIENT_ID] = identity.Client(SECRET)
        self.requests = []
        self._answers = {}

    def __enter__(self):
        self.server.start()
        return self

    def __exit__(self, *_):
        self.server.stop()

    def on(self, path, *answers):
        """Give these in turn, and the last from then on. One is a response, a function, or None for the usual."""
        self._answers[path] = list(answers)

    def answer(self, request):
        self.requests.append(request)
        queue = self._answers.get(request.path) or [None]
        chosen = queue.pop(0) if len(queue) > 1 else queue[0]
        return (chosen(request) if callable(chosen) else chosen) or super().answer(request)

    def sent_to(self, path):
        return [request for request in self.requests if request.path == path]

    @property
    def vars(self):
        return {"auth_url": self.url + TOKEN, "endpoint": self.url + CHAT}

    @property
    def secrets(self):
        return {"client_id": identity.CLIENT_ID, "client_secret": SECRET}

    @property
    def settings(self):
        return {f"vars.{k}": v for k, v in self.vars.items()} | {f"secrets.{k}": v for k, v in self.secrets.items()}

    @property
    def markers(self):
        """Text that must be nowhere: parts of the secret that no encoding changes, and of each token."""
        return ["MARKER-7f3a", "9d2e71c04b", *(part for it in self.provider.tokens for part in (it[-40:-16], it[-24:]))]

    def config(self, source=None, *, secrets=None, expect=None, connection=None, **variables):
        script = Script("uploaded", source) if source else bundled.load("clippy")
        return Config(
            script,
            script.with_defaults(self.vars | variables, secret=False),
            self.secrets | (secrets or {}),
            Expect(**expect or {}),
            Connection(**connection or {}),
        )

    def config_file(self, folder, **extra):
        path = folder / "config.json"
        path.write_text(json.dumps({"adapter": "clippy", "vars": self.vars, "secrets": self.secrets} | extra))
        return path
