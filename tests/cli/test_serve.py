import json
import stat
import sys

import httpx

from clippyops.demo.http import Response, as_json
from tests.support.ports import free_port
from tests.support.site import ROOT, wait_for
from tests.support.target import CHAT, SECRET, TOKEN, reply


def test_the_demo_fills_what_is_unconfigured_until_it_is_edited(site, target):
    client = site.serve("--demo").admin()
    assert site.json("probe", "--env", "dev", "hello")["outcome"] == "ok"
    assert site.json("probe", "--env", "staging", "hello", status=1)["diagnosis"]["cause"] == "scope_missing"
    assert "--yes" in site.run("probe", "--env", "prod", "hello", status=1).stderr
    assert (
        site.json("probe", "--env", "prod", "--yes", "hello", status=1)["diagnosis"]["cause"] == "client_secret_wrong"
    )
    client.configure("staging", target.settings)

    site.stop()
    log = site.serve("--demo").log.read_text()
    assert ("set up in dev, prod" in log, "/link/" in log) == (True, False)
    assert site.json("probe", "--env", "dev", "hello")["outcome"] == "ok"


def test_the_first_link_works_once_and_the_data_is_private(embedded):
    embedded.shortcuts = False
    site = embedded.serve()
    site.admin()
    assert site.client().get(site.link).status_code == 404
    assert site.client().get("/").headers["Location"].startswith("/accounts/login/")
    paths = (site.data, site.data / "encryption.keys", site.data / "secret.key", site.data / "clippyops.sqlite3")
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o700, 0o600, 0o600, 0o600]
    assert site.log.read_text().count(site.link.split("/")[-2]) == 1


def test_validate_then_export(site, target):
    site.serve().admin().configure("dev", target.settings)
    assert "has not been validated" in site.run("export", "--env", "dev", "--format", "variables", status=1).stderr
    assert site.run("validate", "--env", "dev").stdout.count("passed") == 10
    site.run("export", "--env", "dev", "--format", "variables", "--with-secrets", "--output", "out.json")
    assert json.loads((site.folder / "out.json").read_text())[-1]["value"] == SECRET
    assert stat.S_IMODE((site.folder / "out.json").stat().st_mode) == 0o600
    assert site.json("validate", "--env", "staging", status=1)["rungs"][0]["state"] == "failed"


def test_a_failed_drill_is_exported_only_with_yes(site, target):
    site.serve().admin().configure("dev", target.settings | {"vars.cut_reply": "keep"})
    site.run("validate", "--env", "dev")
    export = ("export", "--env", "dev", "--format", "config", "--with-secrets", "--output", "dev.json")
    site.run(*export)
    assert "unknown keys" not in site.run("probe", "--config", "dev.json", "hello").stderr
    refused = site.run(*export[:4], "script", status=1)
    assert (refused.stdout, "cut_reply is keep" in refused.stderr, "--yes" in refused.stderr) == ("", True, True)
    assert "def " in site.run(*export[:4], "script", "--yes").stdout


def test_runserver_streams_too(site, target):
    port = free_port()
    site.run("env", "list")  # which gives it a migrated database
    site.program, site.url = [sys.executable, "-u", str(ROOT / "manage.py")], f"http://127.0.0.1:{port}"
    site.start("runserver", "--noreload", str(port))
    wait_for(lambda: "Quit the server" in site.log.read_text(), 90)
    client = site.admin()
    client.configure("dev", target.settings)
    assert client.get("/static/clippyops.css").status_code == 200
    with client.probing("/fault slow") as response:
        assert "event: delta" in response.iter_lines()
    assert wait_for(lambda: client.history()[0]["outcome"] == "cancelled")


def test_a_marker_secret_and_its_tokens_are_nowhere_even_when_echoed(site, target):
    client = site.serve().admin()
    seen = [client.configure("dev", target.settings | {"vars.endpoint": "no scheme"}).text]
    client.configure("dev", target.settings)
    for path, status, echo in (
        (TOKEN, 1, lambda request: as_json({"error": "invalid_client", "error_description": request.body}, 401)),
        (CHAT, 1, lambda request: Response(401, f"{request.bearer} {SECRET}", {"X-Echo": request.bearer})),
        (CHAT, 0, lambda request: reply(*request.bearer, *SECRET)),
    ):
        target.on(path, echo)
        with client.probing("hello") as response:
            seen.append(response.read().decode())
        for command in (["probe", "--env", "dev", "hi"], ["validate", "--env", "dev", "--json"]):
            ran = site.run(*command, status=status)
            seen += [ran.stdout, ran.stderr]
        target.on(path, None)

    pages = ["/", "/history/", "/history.csv", "/history.jsonl", "/troubleshooting/", "/troubleshooting/1/"]
    pages += ["/environments/dev/", "/environments/dev/export/", *(f"/probes/{it['id']}/" for it in client.history())]
    seen += [client.get(page).raise_for_status().text for page in pages]
    seen += [path.read_bytes().decode("latin-1") for path in (site.log, *site.data.glob("*"))]
    assert len(target.provider.tokens) > 3
    assert [marker for marker in target.markers for text in seen if marker in text] == []


def test_pages_carry_a_strict_policy(site):
    headers = httpx.get(site.serve().url + "/accounts/login/", trust_env=False).headers
    assert "default-src 'none'; script-src 'self'; style-src 'self'" in headers["Content-Security-Policy"]
    assert headers["Cache-Control"].count("no-store") == 1
