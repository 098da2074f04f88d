"""A report's commands are run, and must make the probe's requests again."""

import os
import re
import subprocess

import pytest

from clippyops.demo import completions
from clippyops.demo.http import Response, as_json
from probes.adapters import versions
from probes.environments import lookup
from probes.runs.history import report, search
from probes.runs.probes import start
from tests.support.runs import probe
from tests.support.scripts import calling, script
from tests.support.site import need_program
from tests.support.target import CHAT, SECRET, TOKEN

VARIABLES = {"CLIENT_ID": "clippy-m2m", "CLIENT_SECRET": SECRET, "API_KEY": SECRET}


def report_of(result):
    stored = search.find(result["id"])
    return report.markdown(stored, stored.result)


def paste(report, target, folder, shell=("bash", "-eu"), after="", **variables):
    need_program("curl"), need_program("jq")
    assert [marker for marker in target.markers if marker in report] == []
    target.requests.clear()
    commands = re.search(r"(`{3,})sh\n(.*)\n\1", report, re.DOTALL)[2]
    environment = {"PATH": os.environ["PATH"], "TMPDIR": str(folder)} | VARIABLES | variables
    return subprocess.run(shell, input=commands + after, env=environment, cwd=folder, capture_output=True, text=True)


def run(report, target, folder, **variables):
    """Return the requests that the report's commands make, and the status that they show."""
    ran = paste(report, target, folder, **variables)
    assert ran.stderr == ""
    return target.requests, int(ran.stdout.split()[1])


@pytest.fixture
def uploaded(edit, admin, target):
    def save(source):
        versions.save(admin, "own", source)
        edit("dev", {"vars.base_url": target.url, "secrets.api_key": SECRET}, adapter="own")

    return save


@pytest.mark.parametrize(
    ("settings", "prompt", "paths", "status"),
    [
        ({"vars.scope": "nope"}, "hello", [TOKEN], 400),
        ({"vars.scope": "profile"}, "hello", [TOKEN, CHAT], 401),
        ({"vars.auth_method": "basic"}, "/fault 502", [TOKEN, CHAT], 502),
        ({}, "a" * 90_000, [TOKEN, CHAT], 400),
        ({}, "hello", [TOKEN, CHAT], 200),
    ],
    ids=["a refused scope", "a refused token", "basic", "a long prompt", "a reply"],
)
def test_the_commands_end_at_the_request_that_failed(
    dev, edit, admin, target, tmp_path, settings, prompt, paths, status
):
    edit("dev", settings)
    result = probe(admin, "dev", prompt)
    requests, shown = run(report_of(result), target, tmp_path)
    assert result["status"] == status
    assert shown == status
    assert [request.path for request in requests] == paths


@pytest.mark.parametrize(
    ("secret", "answer", "paths", "shown"),
    [
        ("", None, [], "CLIENT_SECRET: Set it first."),
        ("mistyped", None, [TOKEN], "request 1 got status 401"),
        (SECRET, as_json({"error": "come back later"}), [TOKEN], "come back later"),
        (SECRET, Response(200, "<h1>Sign in</h1>"), [TOKEN], "<h1>Sign in</h1>"),
        (SECRET, Response(302, "Moved", {"Location": "/login"}), [TOKEN], "got status 302"),
    ],
    ids=["unset", "refused", "no token", "a page", "a redirect"],
)
def test_without_a_token_no_401_is_reproduced(dev, edit, admin, target, tmp_path, secret, answer, paths, shown):
    edit("dev", {"vars.scope": "profile"})
    report = report_of(probe(admin, "dev"))
    target.on(TOKEN, answer)
    ran = paste(report, target, tmp_path, shell=["bash"], after='\necho "still open after $?"', CLIENT_SECRET=secret)
    assert [request.path for request in target.requests] == paths
    assert shown in ran.stderr
    assert ran.stdout == "still open after 1\n"


def test_the_prompt_stays_text(dev, admin, target, tmp_path):
    prompt = "'; touch pwned; $(touch pwned) `touch pwned` \u202e\x85\U000e0041 password=hunter2hunter2 [redacted] ```"
    requests, _ = run(report_of(probe(admin, "dev", prompt)), target, tmp_path)
    assert requests[-1].json["message"] == prompt
    assert not (tmp_path / "pwned").exists()


def test_a_probe_on_a_cached_token_gets_one_first(dev, admin, target, tmp_path):
    probe(admin, "dev")
    result = probe(admin, "dev", "/fault 500")
    assert result["attempts"][-1]["token"] == "cached"
    report = report_of(result)
    assert "# Set CLIENT_ID, CLIENT_SECRET first." in report
    assert run(report, target, tmp_path)[1] == 500


def test_a_credentials_test_sends_no_chat(dev, admin, target, tmp_path):
    result = start.try_credentials(admin, lookup.environment("dev"), start.Options()).wait()
    requests, status = run(report_of(result), target, tmp_path)
    assert [request.path for request in requests] == [TOKEN]
    assert status == 200


def test_a_later_turn_says_so_and_keeps_its_conversation(dev, admin, target, tmp_path):
    first = probe(admin, "dev")
    second = probe(admin, "dev", "/fault 404", conversation=search.find(first["id"]).conversation)
    conversation = target.requests[-1].json["conversationId"]
    assert "This was turn" not in report_of(first)
    assert "This was turn 2 of a conversation." in report_of(second)
    requests, status = run(report_of(second), target, tmp_path)
    assert requests[-1].json["conversationId"] == conversation
    assert status == 404


def test_the_openai_adapters_key_goes_by_its_name(edit, admin, target, tmp_path):
    settings = {"vars.endpoint": f"{target.url}/v1", "vars.model": "wrong", "secrets.api_key": completions.API_KEY}
    edit("dev", settings, adapter="openai")
    requests, status = run(report_of(probe(admin, "dev")), target, tmp_path, API_KEY=completions.API_KEY)
    assert requests[-1].path == "/v1/chat/completions"
    assert status == 404


def test_an_uploaded_scripts_token_and_session_are_fetched_afresh(uploaded, admin, target, tmp_path):
    uploaded(script("oauth_session"))
    target.on(
        "/token", as_json({"access_token": "token-of-the-probe"}), as_json({"access_token": "token-of-the-report"})
    )
    target.on("/sessions", as_json({"id": "session-1"}), as_json({"id": "session-2"}))
    target.on("/ask", Response(503))
    (token, _, ask), status = run(report_of(probe(admin, "dev")), target, tmp_path)
    assert token.form["client_secret"] == SECRET
    assert ask.bearer == "token-of-the-report"
    assert ask.json["id"] == "session-2"
    assert status == 503


def test_cookies_and_a_session_header_are_carried_over(uploaded, admin, target, tmp_path):
    uploaded(
        calling("""
            base = context.vars["base_url"]
            opened = context.http.post(base + "/login", json={"password": context.secrets["api_key"]})
            session = {"Mcp-Session-Id": opened.headers["mcp-session-id"]}
            context.http.post(base + "/ask", params={"key": context.secrets["api_key"]}, headers=session, json=[inference_input.prompt])
            raise_target_error("refused")
        """)
    )
    logins = [
        Response(200, "{}", {"Set-Cookie": f"sid=cookie-number-{n}", "Mcp-Session-Id": f"session-{n}"}) for n in (1, 2)
    ]
    target.on("/login", *logins)
    target.on("/ask", Response(500))
    (login, ask), status = run(report_of(probe(admin, "dev")), target, tmp_path)
    assert login.json == {"password": SECRET}
    assert ask.query == {"key": SECRET}
    assert ask.headers["Cookie"] == "sid=cookie-number-2"
    assert ask.headers["Mcp-Session-Id"] == "session-2"
    assert status == 500


def test_a_value_that_the_script_worked_out_is_asked_for(uploaded, admin, target):
    uploaded(script("signed_xml"))
    assert "# Set X_SIGNATURE too: the script worked that out" in report_of(probe(admin, "dev"))
