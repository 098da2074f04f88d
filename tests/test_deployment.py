import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.management import call_command

from tests.support.site import Site
from tests.support.target import TOKEN


def test_the_migrations_match_the_models(db, capsys):
    call_command("makemigrations", "--check", "--dry-run")
    assert "No changes detected" in capsys.readouterr().out


def test_check_deploy_is_clean_with_an_https_base_url(site):
    site.shortcuts = False
    site.env["CLIPPYOPS_BASE_URL"] = "https://clippyops.example.com"
    assert "no issues (0 silenced)" in site.run("manage", "check", "--deploy", "--fail-level", "WARNING").stdout


@pytest.mark.parametrize(
    ("variables", "told"),
    [
        ({"DATABASE_URL": "postgres://x@127.0.0.1:9/x"}, "set CLIPPYOPS_SECRET_KEY and CLIPPYOPS_ENCRYPTION_KEYS"),
        ({"CLIPPYOPS_ENCRYPTION_KEYS": "short"}, "32 characters"),
        ({"CLIPPYOPS_MAX_PROBES": "many"}, "CLIPPYOPS_MAX_PROBES cannot be used"),
        ({"CLIPPYOPS_WORKERS": "0"}, "clippyops.E001"),
        ({"CLIPPYOPS_OIDC_ROLES": "team=boss"}, "group=role"),
        ({"CLIPPYOPS_DATA_DIR": "/dev/null/data"}, "data folder /dev/null/data cannot be used"),
    ],
)
def test_a_wrong_setting_is_named(embedded, variables, told):
    embedded.env |= variables
    assert told in embedded.run("serve", "--bind", "127.0.0.1:0", status=1).stderr


def test_logs_are_json_lines_and_health_needs_no_host_name(site):
    client = site.serve().admin()
    assert client.get("/healthz", headers={"Host": "10.0.0.7"}).json() == {"status": "ok"}
    assert "CLIPPYOPS_BASE_URL" in client.get("/", headers={"Host": "other.example.com"}).text
    entries = [json.loads(line) for line in site.log.read_text().splitlines() if line.startswith("{")]
    assert [(it["method"], it["path"], it["status"]) for it in entries[:2]] == [
        ("GET", "/link/-/", 200),
        ("POST", "/link/-/", 302),
    ]


def test_replicas_with_several_workers_share_nothing_but_postgresql(postgres, tmp_path, target):
    with contextlib.ExitStack() as stack:
        for name in "ab":
            (tmp_path / name).mkdir()
        first, second = (
            stack.enter_context(contextlib.closing(Site(tmp_path / name, postgres.url, shortcuts=False)))
            for name in "ab"
        )
        first.env["CLIPPYOPS_WORKERS"] = "2"
        second.env = first.env | {"CLIPPYOPS_DATA_DIR": str(second.data)}
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(Site.serve, (first, second)))  # both migrate the empty database at once
            clients = [first.admin(), second.client()]
            clients[1].cookies = clients[0].cookies
            clients[1].configure("dev", target.settings)
            list(pool.map(lambda turn: clients[turn % 2].submit("/environments/dev/probe/", prompt="hello"), range(16)))
        assert [it["outcome"] for it in clients[0].history()] == ["ok"] * 16
        assert (len(target.sent_to(TOKEN)), first.data.exists(), second.data.exists()) == (1, False, False)
