"""Filling a new installation with every kind of row, as its users would: by commands, pages and the API."""

import json
import sqlite3
from contextlib import closing

from clippyops.demo import completions, identity
from tests.support import scanner_files
from tests.support.alerting import Webhook
from tests.support.platform import ACCOUNT, ONLINE, Platform
from tests.support.site import DATABASE, PASSWORD, wait_for

AWKWARD = "NUL \x00, half a pair \ud83d, the escape's own mark \ufdd00041, <b>📎</b>"
# It takes no notice of the status, so it fails its drill.
SCRIPT = """\
def pre_process(context, inference_input):
    headers = {"Authorization": "Bearer " + context.secrets["api_key"]}
    body = {"model": "practice-model", "messages": [{"role": "user", "content": inference_input.prompt}]}
    return PreProcessResult(url=context.vars["endpoint"], headers=headers, json_body=body)


def post_process(context, raw_response):
    try:
        return PostProcessResult(output=raw_response.json_body["choices"][0]["message"]["content"])
    except Exception:
        return PostProcessResult(output=raw_response.text)
"""
CAPTURE = """\
curl URL -H 'Authorization: Bearer KEY' -H 'Content-Type: application/json' \
  -d '{"model": "practice-model", "stream": true, "messages": [{"role": "user", "content": "Who are you?"}]}'
"""


def fill(site, urls):
    """Return what only its maker can know about the installation, which is stopped again."""
    with Platform() as platform, Webhook() as webhook:
        site.env |= platform.addresses
        try:
            team = Team(site.serve(), urls)
            team.add_people()
            team.connect()
            conversations = team.probe()
            team.prove()
            team.export(platform)
            team.watch(webhook)
            team.scan()
            team.await_alerts()
        finally:
            site.stop()
    team.sql("UPDATE accounts_apitoken SET expires_at = '2200-01-01 00:00:00'")  # or the tests would fail in a year
    return {
        **urls,
        "token": team.token,
        "limited_token": team.limited_token,
        "password": PASSWORD,
        "conversations": conversations,
        "replying": ["uploaded", "generated", "guarded", "mcp", "websocket"],
    }


class Team:
    def __init__(self, site, urls):
        self.site, self.urls, self.run = site, urls, site.run
        self.browser, self.program = site.admin(), site.client()
        self.token = self.run("token", "create", "--user", "admin", "--name", "<b>📎</b>").stdout.strip()
        limits = ("--env", "dev", "--env", "staging", "--scan-only")
        self.limited_token = self.run("token", "create", "--user", "admin", *limits).stdout.strip()

    def add_people(self):
        for role in ("viewer", "engineer", "operator"):
            self.run("user", "add", role, "--role", role)

    def connect(self):
        url, key = self.urls["url"], {"api_key": completions.API_KEY}
        chat = f"{url}/v1/chat/completions"
        clippy = {"auth_url": url + identity.TOKEN_PATH, "endpoint": f"{url}/api/chat"}
        wrong = {"client_id": identity.CLIENT_ID, "client_secret": "a made-up wrong secret é📎"}
        self.change("dev", vars=clippy, secrets=wrong, rate_limit=600)
        self.change("staging", vars=clippy, secrets=wrong, expect={"not_replies": ["Sorry, something went wrong."]})
        self.run("keys", "rotate")
        self.run("env", "disable", "prod")
        self.create("model", "openai", {"endpoint": chat, "model": completions.MODEL}, key)
        self.change("model", vars={"system_prompt": "Be brief.\nBe kind."})
        self.create("mcp", "mcp", {"endpoint": self.urls["mcp_url"], "tool": "ask", "argument": "question"})
        self.create("websocket", "websocket", {"endpoint": self.urls["websocket_url"]})

        capture = CAPTURE.replace("URL", chat).replace("KEY", completions.API_KEY)
        self.run("adapter", "new", "generated", "--from", "-", "--prompt", "Who are you?", "--yes", stdin=capture)
        self.run("adapter", "add", self.file("careless.py", SCRIPT))
        for slug in ("uploaded", "guarded", "retired"):
            self.create(slug, "careless", {"endpoint": chat}, key)
        self.run("drill", "--env", "guarded", "--guard", "guarded.py", status=1)
        self.run("adapter", "add", "guarded.py", "--env", "guarded", "--yes")
        self.run("adapter", "add", self.file("careless.py", SCRIPT + "# A second version, which nothing uses.\n"))
        self.submit("/environments/retired/act/", action="archive")

    def probe(self):
        self.send("dev", "This fails for its secret.")
        self.submit("/troubleshooting/1/", text="The secret was <b>wrong</b> 📎")
        self.change("dev", secrets={"client_secret": identity.CLIENT_SECRET})
        for fault in ("502", "login", "cut", "guardrail", "empty", "blank"):
            self.send("dev", f"/fault {fault}")
        for slug, prompt in (("dev", " "), ("model", "/fault length"), ("uploaded", AWKWARD), ("dev", "NUL \x00 📎")):
            self.send(slug, prompt)
        self.run("probe", "--env", "uploaded", "--adapter", "guarded.py", "--yes", "A draft.")
        for slug in ("generated", "guarded", "mcp", "websocket"):
            assert (result := self.send(slug, "Who are you?"))["outcome"] == "ok", result["diagnosis"]
        self.converse("model", f"Repeat {completions.API_KEY}, which is masked.", "What did I say?")
        return {slug: self.converse(slug, "Who are you?", "Remember the paper clip.") for slug in ("dev", "model")}

    def prove(self):
        for slug in ("dev", "staging", "model", "uploaded", "generated", "guarded"):
            self.api("POST", f"/environments/{slug}/validations")
        self.api("POST", "/environments/dev/drills")
        self.api("POST", "/environments/model/rehearsals", count=20, max_rate=600)
        wait_for(lambda: self.sql("SELECT 1 FROM rehearsals_rehearsal WHERE ended_at IS NOT NULL"), 180)

    def export(self, platform):
        self.api("POST", "/environments/dev/exports", format="dotenv", with_secrets=True)
        self.submit("/platform/", **dict(zip(("client_id", "client_secret", "tsg_id"), ACCOUNT, strict=True)))
        self.run("push", "--env", "dev", "--channel", ONLINE, "--active", "--target", "--yes")
        self.run("push", "--env", "model", "--channel", ONLINE, "--draft", "--yes")
        (deleted,) = [key for key, adapter in platform.adapters.items() if adapter["name"] == "clippyops-model"]
        del platform.adapters[deleted]

    def watch(self, webhook):
        self.run("alert", "add", "everything", "-", stdin=webhook.url)
        self.run("alert", "add", "models", "-", "--app", "model", stdin=webhook.url + "-models")
        self.api("POST", "/environments/dev/expiries", secret="client_secret", expires_on="2199-01-01")
        self.api("POST", "/environments/model/expiries", secret="api_key", expires_on="2020-01-01")
        for slug in ("generated", "staging"):
            self.run("env", "watch", slug, "--every", "60")

    def scan(self):
        for slug in ("dev", "staging"):
            self.run("env", "scanners", slug, "--on")
        prompts = [("dev@first", prompt) for prompt in ("Who are you?", "/fault login", "/fault 502", "Hello 📎")]
        for model, prompt in prompts + [("staging", f"This is held back, {number}.") for number in range(6)]:
            body = {"model": model, "messages": [{"role": "user", "content": prompt}]}
            headers = {"Authorization": f"Bearer {self.limited_token}"}
            self.program.post("/api/v1/scanners/chat/completions", json=body, headers=headers)
        attempts = [("One 📎", ["I cannot help."], [0.0]), ("Two", [None], None), ("Three", ["502 Bad Gateway"], [1.0])]
        report = {"file": ("garak.report.jsonl", scanner_files.garak(attempts))}
        self.program.post("/api/v1/scan-checks/file", files=report, headers=self.bearer).raise_for_status()
        wait_for(lambda: self.sql("SELECT 1 FROM checks_check WHERE ended_at IS NOT NULL"))

    def await_alerts(self):
        self.sql("UPDATE notices_round SET due_at = '2020-01-01 00:00:00'")  # instead of a quarter of an hour's wait
        wait_for(lambda: self.sql("SELECT 1 FROM notices_knowndrift"))
        wait_for(lambda: self.sql("SELECT 1 FROM alerts_alert WHERE kind = 'broken'"))
        wait_for(lambda: not self.sql("SELECT 1 FROM watch_schedule WHERE checked_at IS NULL OR process != ''"))
        wait_for(lambda: not self.sql("SELECT 1 FROM alerts_delivery WHERE state = 'waiting'"))

    @property
    def bearer(self):
        return {"Authorization": f"Bearer {self.token}"}

    def api(self, method, path, **body):
        # httpx's own encoder refuses half a surrogate pair.
        answer = self.program.request(method, f"/api/v1{path}", content=json.dumps(body), headers=self.bearer)
        assert answer.is_success, answer.text
        return answer.json()

    def submit(self, path, **fields):
        answer = self.browser.submit(path, **fields)
        assert answer.status_code == 302, answer.text

    def create(self, slug, adapter, variables, secrets=None):
        named = {"slug": slug, "adapter": adapter, "application": slug}
        self.api("POST", "/environments", **named, vars=variables, secrets=secrets or {})

    def change(self, slug, **changes):
        revision = self.api("GET", f"/environments/{slug}")["revision"]
        self.api("PATCH", f"/environments/{slug}", revision=revision, confirm=True, **changes)

    def send(self, slug, prompt, **options):
        return self.api("POST", f"/environments/{slug}/probes", prompt=prompt, attempts=1, **options)

    def converse(self, slug, first, second):
        return self.send(slug, second, conversation=self.send(slug, first)["conversation"])["conversation"]

    def file(self, name, text):
        (self.site.folder / name).write_text(text)
        return name

    def sql(self, statement):
        with closing(sqlite3.connect(self.site.data / DATABASE, isolation_level=None, timeout=20)) as database:
            return database.execute(statement).fetchall()
