"""Open a release's data as any command does, use it, and print what was seen as JSON.

    python -m tests.released.visit FOLDER [--pages] [--answers]

It is a program of its own because Django opens one database in a process. FOLDER is an unpacked `data.tar.xz`.
"""

import gc
import json
import sys
from pathlib import Path

from click.testing import CliRunner
from django.apps import apps
from django.test import Client

from clippyops.cli import main as command_line
from clippyops.server import startup
from tests.released import rows, targets

API = "/api/v1"
# Where a table's rows are shown, by their numbers: in the API, and as pages.
REPORTS = {"scans_scan": "scans", "checks_check": "scan-checks", "rehearsals_rehearsal": "rehearsals"}
PAGES = {
    "runs_probe": "probes",
    "runs_episode": "troubleshooting",
    "scans_scan": "scans",
    "checks_check": "scans/checks",
}
TABS = ("", "probe/", "revisions/", "readiness/", "export/")


class Visit:
    def __init__(self, made):
        self.made = made
        self.api = Client(SERVER_NAME="localhost", headers={"Authorization": f"Bearer {made['token']}"})
        self.browser = Client(SERVER_NAME="localhost", raise_request_exception=False)

    def get(self, path):
        return self.api.get(API + path).json()

    def post(self, path, **body):
        return self.api.post(API + path, body, content_type="application/json")

    def stored(self, tables):
        environments = {environment["slug"]: environment for environment in self.get("/environments")}
        reports = [f"/{path}/{number}" for table, path in REPORTS.items() for number in tables.get(table, ())]
        reports += [f"/scan-checks/{number}/faults" for number in tables.get("checks_check", ())]
        reports += ["/alerts", "/environments/staging/watch", "/environments/dev/expiries"]
        return {
            "rows": tables,
            "environments": environments,
            "results": {number: self.get(f"/probes/{number}") for number in tables["runs_probe"]},
            "reports": {path: self.get(path) for path in reports},
            "limited": self.as_limited_token() if "limited_token" in self.made else None,
        }

    def as_limited_token(self):
        headers = {"Authorization": f"Bearer {self.made['limited_token']}"}
        models = self.api.get(f"{API}/scanners/models", headers=headers).json()["data"]
        refusal = self.api.get(f"{API}/environments/dev", headers=headers).status_code
        return {"models": sorted(model["id"] for model in models), "refusal": refusal}

    def pages(self, tables):
        """Return the status of the page of everything stored, and of each page that an alert has linked to."""
        self.browser.post("/accounts/login/", {"login": "admin", "password": self.made["password"]})
        pages = ["/", "/history/", "/audit/", "/troubleshooting/", "/adapters/", "/platform/", "/users/", "/account/"]
        pages += ["/scans/", "/alerts/"]
        pages += [f"/{path}/{number}/" for table, path in PAGES.items() for number in tables.get(table, ())]
        pages += [f"/conversations/{number}/" for number in self.made["conversations"].values()]
        pages += [alert["path"] for alert in tables.get("alerts_alert", {}).values() if "/push/" not in alert["path"]]
        for environment in tables["environments_environment"].values():
            pages += [f"/environments/{environment['slug']}/{tab}" for tab in TABS]
        return {page: self.browser.get(page).status_code for page in dict.fromkeys(pages)}

    def point_at(self, urls):
        """The stored targets' ports are not ours. A new revision would end the conversations, so edit in place."""
        revisions = apps.get_model("environments", "Revision").objects
        for revision in revisions.all():
            settings = json.dumps(revision.settings)
            for name in urls.keys() & self.made.keys():
                settings = settings.replace(self.made[name], urls[name])
            revisions.filter(pk=revision.pk).update(settings=json.loads(settings))

    def replies(self):
        return {
            slug: self.post(f"/environments/{slug}/probes", prompt="Who are you?").json()["reply"]
            for slug in self.made["replying"]
        }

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
    tables = rows.read(visit.made["layout"])
    seen = visit.stored(tables)
    if "--pages" in flags:
        seen["pages"] = visit.pages(tables)
    exported = visit.post("/environments/dev/exports", format="dotenv", with_secrets=True)
    if exported.json().get("error", {}).get("code") == "confirmation_required":  # an old release's drill is stale
        exported = visit.post("/environments/dev/exports", format="dotenv", with_secrets=True, confirm=True)
    seen["export"] = exported.json()
    with targets.serving(visit.made) as urls:
        visit.point_at(urls)
        seen |= {"continued": visit.continued(), "replies": visit.replies()}
        if "--answers" in flags:
            seen["answers"] = visit.answers()
    print(json.dumps(seen))


if __name__ == "__main__":
    main(*sys.argv[1:])
