"""Open a release's data as any command does, use it, and print what was seen as JSON.

    python -m tests.released.visit FOLDER [--answers]

It is a program of its own because Django opens one database in a process. FOLDER is an unpacked `data.tar.xz`.
"""

import gc
import json
import sys
from pathlib import Path

from click.testing import CliRunner
from django.test import Client

from clippyops.cli import main as command_line
from clippyops.demo.practice import Practice
from clippyops.server import startup
from tests.released import rows

API = "/api/v1"


class Visit:
    def __init__(self, made):
        self.made = made
        self.api = Client(SERVER_NAME="localhost", headers={"Authorization": f"Bearer {made['token']}"})
        self.browser = Client(SERVER_NAME="localhost", raise_request_exception=False)

    def get(self, path):
        return self.api.get(API + path).json()

    def post(self, path, **body):
        return self.api.post(API + path, body, content_type="application/json")

    def stored(self):
        tables = rows.read(self.made["layout"])
        self.browser.post("/accounts/login/", {"login": "admin", "password": self.made["password"]})
        probes, environments = tables["probes.runs.models:Probe"], self.get("/environments")
        pages = ["/", "/history/", "/audit/", "/troubleshooting/", "/adapters/", "/platform/", "/users/", "/account/"]
        pages += [f"/probes/{number}/" for number in probes]
        pages += [f"/conversations/{number}/" for number in self.made["conversations"].values()]
        pages += [f"/troubleshooting/{number}/" for number in tables["probes.runs.models:Episode"]]
        for environment in environments:
            pages += [f"/environments/{environment['slug']}/{tab}" for tab in ("", "probe/", "revisions/", "export/")]
        return {
            "rows": tables,
            "environments": {environment["slug"]: environment for environment in environments},
            "results": {number: self.get(f"/probes/{number}") for number in probes},
            "pages": {page: self.browser.get(page).status_code for page in pages},
            "export": self.post("/environments/dev/exports", format="dotenv", with_secrets=True).json(),
        }

    def point_at(self, url):
        """The stored target's port is not ours. A new revision would end the conversations, so edit in place."""
        from probes.environments.models import Revision

        for revision in Revision.objects.all():
            settings = {name: value.replace(self.made["url"], url) for name, value in revision.settings.items()}
            Revision.objects.filter(pk=revision.pk).update(settings=settings)

    def continued(self):
        return {
            slug: self.post(f"/environments/{slug}/probes", prompt="And then?", conversation=number).json()
            for slug, number in self.made["conversations"].items()
        }

    def answers(self):
        """Return samples of all the JSON that a program can get."""
        chat = {"model": "dev", "messages": [{"role": "user", "content": "Hello"}]}
        chunks = self.post("/openai/chat/completions", **chat, stream=True, stream_options={"include_usage": True})
        samples = {
            "chat completion chunk": [json.loads(line[6:]) for line in _lines(chunks) if line.startswith("data: {")],
            "chat completion": [self.post("/openai/chat/completions", **chat).json()],
            "models": [self.get("/openai/models")],
            "error": [self.get("/environments/absent")],
            "probe --json": [_printed("probe", "--env", "dev", "Hello")],
            "validate --json": [_printed("validate", "--env", "model")],
            "env show --json": [_printed("env", "show", "dev")],
            "healthz": [self.api.get("/healthz").json()],
            "readyz": [self.api.get("/readyz").json()],
        }
        for name in ("history", "audit"):
            samples[f"{name}.jsonl"] = [json.loads(_lines(self.browser.get(f"/{name}.jsonl"))[0])]
            samples[f"{name}.csv"] = [dict.fromkeys(_lines(self.browser.get(f"/{name}.csv"))[0].split(","))]
        for stream in (
            self.post("/environments/dev/validations", stream=True).getvalue(),
            self.post("/environments/dev/probes", prompt="/fault 502", attempts=2, stream=True).getvalue(),
            self.post("/environments/model/probes", prompt="/fault length", stream=True).getvalue(),
            self.post("/environments/uploaded/probes", prompt="Hello", stream=True).getvalue(),
        ):
            for frame in stream.decode().split("\n\n"):
                if frame.startswith("event: "):
                    heading, data = frame.split("\ndata: ")
                    samples.setdefault(heading, []).append(json.loads(data))
        return samples


def _lines(response):
    return response.getvalue().decode("utf-8-sig").splitlines()


def _printed(*arguments):
    return json.loads(CliRunner().invoke(command_line, [*arguments, "--json"], catch_exceptions=False).stdout)


def main(folder, *flags):
    gc.set_threshold(50_000)  # starting makes many objects and little garbage
    startup.prepare()
    visit = Visit(json.loads(Path(folder, "made.json").read_text()))
    seen = visit.stored()
    practice = Practice(pace=0)
    practice.server.start()
    try:
        visit.point_at(practice.url)
        seen["continued"] = visit.continued()
        if "--answers" in flags:
            seen["answers"] = visit.answers()
    finally:
        practice.server.stop()
    print(json.dumps(seen))


if __name__ == "__main__":
    main(*sys.argv[1:])
