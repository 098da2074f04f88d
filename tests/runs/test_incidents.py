import re
import subprocess

import pytest

from probes.core.errors import Denied
from probes.runs.history import incidents, report, search
from probes.runs.models import Note
from tests.support.runs import probe
from tests.support.scripts import calling
from tests.support.site import need_program
from tests.support.target import CHAT, SECRET


def stories():
    return incidents.stories(incidents.incidents())


def test_an_incident_tells_what_changed_and_what_ended_it(dev, engineer, edit):
    probe(engineer, "dev")
    edit("dev", {"secrets.client_secret": "a-mistyped-secret"})
    for _ in range(2):
        probe(engineer, "dev")
    (story,) = stories()
    assert (story.episode.cause, story.episode.count, story.ended) == ("client_secret_wrong", 2, None)
    assert [str(it) for it in story.began] == ["secrets.client_secret changed"]

    edit("dev", {"secrets.client_secret": SECRET})
    probe(engineer, "dev")
    incidents.add_note(engineer, story.episode, "Copied it again.")
    edit("dev", {"secrets.client_secret": "mistyped-once-more"})
    assert probe(engineer, "dev")["last_fix"] == "secrets.client_secret changed. engineer: Copied it again."


def test_causes_and_environments_have_incidents_of_their_own(dev, prod, operator):
    probe(operator, "dev")
    for slug, prompt in (
        ("dev", "/fault 502"),
        ("dev", "/fault 429"),
        ("prod", "/fault 502"),
        ("dev", " "),
        ("dev", "hi"),
    ):
        probe(operator, slug, prompt, confirmed=True)
    assert [(it.episode.environment.slug, it.episode.cause, it.began, it.ended) for it in stories()] == [
        ("prod", "app_unavailable", None, None),
        ("dev", "rate_limited", [], []),
        ("dev", "app_unavailable", [], []),
    ]
    assert search.cause_counts()["app_unavailable"] == 2


def reproduce(result, **secrets):
    need_program("curl")
    need_program("jq")
    stored = search.find(result["id"])
    ticket = report.markdown(stored, stored.result)
    commands = re.search(r"(`{3,})sh\n(.*)\n\1", ticket, re.DOTALL)[2]
    subprocess.run(
        ["bash", "-ec", commands],
        env={"PATH": "/usr/bin:/bin:/usr/local/bin", **secrets},
        check=True,
        capture_output=True,
    )
    return ticket


@pytest.mark.parametrize("method", ["post", "basic"])
def test_the_reports_curl_repeats_the_probe_with_the_secret_from_a_variable(dev, engineer, edit, target, method):
    edit("dev", {"vars.auth_method": method})
    prompt = 'it\'s "$HOME" `id` $(id) \\ é\n```\n@file'
    ticket = reproduce(probe(engineer, "dev", prompt), CLIENT_ID="clippy-m2m", CLIENT_SECRET=SECRET)
    assert list(target.clippy.conversations.values()) == [[prompt], [prompt]]
    assert not [marker for marker in target.markers if marker in ticket]


def test_the_report_of_another_script_repeats_its_request(dev, admin, target):
    from probes.core.scripts.script import Script

    source = calling("""
        key = {"X-Api-Key": context.secrets["client_secret"]}
        context.http.post(context.vars["endpoint"], json={"q": inference_input.prompt}, headers=key)
        raise_target_error("refused")
    """)
    reproduce(probe(admin, "dev", "it's $x", draft=Script("mine", source), confirmed=True), CLIENT_SECRET=SECRET)
    first, second = target.sent_to(CHAT)
    assert (second.body, second.headers["X-Api-Key"]) == (first.body, SECRET)


def test_a_note_keeps_no_stored_secret_and_its_author_or_an_admin_removes_it(dev, engineer, operator, admin):
    probe(engineer, "dev", "/fault 429")
    (episode,) = incidents.ongoing()
    for _ in range(2):
        incidents.add_note(engineer, episode, f"it is {SECRET} now")
    first, second = Note.objects.all()
    assert first.text == "it is [redacted] now"
    with pytest.raises(Denied):
        incidents.remove_note(operator, episode, first.pk)
    incidents.remove_note(engineer, episode, first.pk)
    incidents.remove_note(admin, episode, second.pk)
    assert not Note.objects.exists()
