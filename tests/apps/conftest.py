"""The same tests run twice: `make test-apps` on the real apps, which it records, and `make test` on the recordings."""

import json
import re
from dataclasses import asdict, replace

import httpx
import pytest

from probes.core.capture.draft import Draft
from probes.core.capture.formats.captured import Response
from probes.core.config.settings import Config
from probes.core.drill import recording
from probes.core.sandbox.offline.tape import Tape, Then
from probes.core.scripts import keys
from probes.core.scripts.script import Script
from probes.core.targets import bundled
from probes.core.targets.site import Answer, Site
from tests.apps import rig
from tests.apps.replay import Replay

_ID = re.compile(r"[0-9a-f]{8}-?(?:[0-9a-f]{4}-?){3}[0-9a-f]{12}")
_FOLDER = re.compile(r"/tmp/pytest-of-[\w/-]+")
_ADDRESS = "127.0.0.1:0"  # stands in a recording for the app's


@pytest.fixture(scope="session", params=rig.APPS)
def app(request):
    return rig.APPS[request.param]


@pytest.fixture(scope="session")
def real_url(request, app, tmp_path_factory):
    """The address of the running app, or nothing where recordings stand in for it."""
    if not request.config.getoption("--real-apps"):
        yield None
        return
    with rig.running(app, tmp_path_factory.mktemp(app.name)) as url:
        yield url


@pytest.fixture
def chat(request, app, real_url, turn):
    """Talks to the app. Each test has a recording of its own, with a tape for each of its turns."""
    name = re.sub(r"\W+", "_", request.node.name.removeprefix("test_").replace(f"[{app.name}", "")).strip("_")
    file = rig.REAL / app.name / "recorded" / f"{name}.json"
    with Replay() as replay:
        made = Chat(app, real_url or replay.url, turn, None if real_url else replay, file)
        yield made
    if real_url and made.tapes:
        file.parent.mkdir(exist_ok=True)
        text = json.dumps(made.tapes, ensure_ascii=False).replace(real_url.removeprefix("http://"), _ADDRESS)
        file.write_text(_FOLDER.sub(lambda path: "x" * len(path[0]), text) + "\n")  # protobuf holds its length


class Chat:
    def __init__(self, app, url, turn, replay, file):
        self.app, self.url, self.is_real, self.tapes = app, url, replay is None, []
        self._turn, self._replay, self._file, self._config = turn, replay, file, None

    @property
    def config(self):
        self._config = self._config or (self._bundled() if self.app.adapter else self._generated())
        return self._config

    def has(self, ability):
        """What an app lacks is in the README's table."""
        return ability not in self.app.lacks

    def ask(self, prompt, config=None, **asked):
        config = config or self.config
        if self._replay:
            self._replay.load(Tape.from_json(self._recorded()[len(self.tapes)]))
        made = self._turn(config, prompt, keep_traffic=True, **asked)
        calls, _ = recording.calls_in(made.traffic[-1])
        for exchange in made.attempts[-1].evidence.exchanges:
            if exchange.state == "open":  # at the deadline
                calls[exchange.id] = replace(
                    calls[exchange.id], answer=replace(calls[exchange.id].answer, then=Then.HANGS)
                )
        self.tapes.append(Tape(list(calls.values())).as_json())
        return made

    def site(self, path="", **given):
        """The app's address, for `discover`. Its answers are recorded by request. Any other request finds nothing."""

        def send(method, url, headers, body):
            asked = [method, url, dict(headers), body]
            if not self.is_real:
                return next((Answer(**it["answer"]) for it in self._recorded() if it["asked"] == asked), Answer(404))
            got = httpx.request(method, url, headers=headers, content=body, trust_env=False)
            kept = {name: value for name, value in got.headers.items() if name not in ("date", "content-length")}
            answer = Answer(got.status_code, kept, got.text)
            if got.status_code != 404:
                is_page = "html" in kept.get("content-type", "")
                self.tapes.append(
                    {"asked": asked, "answer": asdict(answer) | {"text": got.text[: 2000 if is_page else None]}}
                )
            return answer

        return Site(self.url + path, send, given)

    def sent_the_recorded_ids(self):
        """Whether requests shared an id just where they did with the real app, which a replay would not notice."""
        return self.is_real or _pattern_of_ids(self.tapes) == _pattern_of_ids(self._recorded())

    def _recorded(self):
        return json.loads(self._file.read_text().replace(_ADDRESS, self.url.removeprefix("http://")))

    def _bundled(self):
        script = bundled.load(self.app.adapter)
        variables = {name: rig.filled(value, url=self.url) for name, value in self.app.vars.items()}
        return Config(
            script, script.with_defaults(variables, secret=False), script.with_defaults(self.app.secrets, secret=True)
        )

    def _generated(self):
        def config_of(source):
            script = Script("generated", source, keys.find(source))
            return Config(script, script.with_defaults(draft.vars, secret=False), draft.secrets)

        draft = Draft.from_text(rig.filled(self.app.capture, url=self.url), "hello")
        sent = self.ask("hello", config_of(draft.sending_script))
        answer = Response(sent.verdict.main.status, tuple(sent.verdict.main.headers), sent.result["adapter_output"])
        draft = replace(draft, answer=answer)
        return config_of(draft.script)


def _pattern_of_ids(tapes):
    requests = [[call["url"], call["body"], call["messages"]] for tape in tapes for call in tape["calls"]]
    found = _ID.findall(json.dumps(requests))
    return [found.index(it) for it in found]
