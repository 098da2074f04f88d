import csv
import io
import json
from dataclasses import replace

import pytest

from clippyops.demo.http import as_json
from clippyops.demo.identity import CLIENT_ID
from probes.runs.history import search
from probes.runs.models import Probe
from tests.support.runs import probe
from tests.support.target import CHAT, reply


@pytest.mark.parametrize(
    ("query", "prompts"),
    [
        ("environment=prod", ["who are you"]),
        ("outcome=error", ["/fault 404", "/fault 429"]),
        ("status=429&environment=dev", ["/fault 429"]),
        ("cause=conversation_not_found", ["/fault 404"]),
        ("text=+I+AM+CLIPPY", ["who are you"]),
        ("text=%25", []),
        ("text=Conversation_Not_Found", ["/fault 404"]),
    ],
)
def test_the_history_filters(dev, prod, operator, as_role, query, prompts):
    for slug, prompt in (("prod", "who are you"), ("dev", "/fault 429"), ("dev", "/fault 404")):
        probe(operator, slug, prompt, confirmed=True)
    assert [line.prompt for line in as_role("viewer").get(f"/history/?{query}").context["probes"]] == prompts


def test_the_search_ignores_cases_and_accents_and_reads_errors(dev, engineer, as_role, target):
    refusal = as_json({"error": "Refused", "ticket": "Ask Zoë for INC-4711"}, 418)
    target.on(CHAT, reply("Grüße, E\u0301MILE"), reply("ПРИВЕТ, it’s Emile"), refusal)
    accented = probe(replace(engineer, name="émile"), "dev", "first")["id"]
    plain, failed = probe(engineer, "dev", "Où est 東京?")["id"], probe(engineer, "dev", "third")["id"]
    expected = {
        **{f"text={name}": [plain, accented] for name in ("Émile", "émile", "emile")},
        **{f"text={words}": [plain] for words in ("привет", "OU EST 東京", "It’s")},
        **{f"text={words}": [failed] for words in ("inc-4711", "ask zoe")},
        "text=GRUSSE": [accented],
        "user=Émile": [accented],
        "text=\u0301": [accented],
        "text=emilie": [],
    }
    client = as_role("viewer")
    found = {query: [line.pk for line in client.get(f"/history/?{query}").context["probes"]] for query in expected}
    assert found == expected


def test_plain_text_is_not_stored_twice_for_the_search(dev, engineer, target):
    target.on(CHAT, reply("It’s FINE 📎"))
    assert search.find(probe(engineer, "dev", "Hello")["id"]).search_aid is None


def test_a_bad_filter_is_named(as_role):
    response = as_role("viewer").get("/history/?status=teapot")
    assert (response.status_code, "Enter a whole number" in response.text) == (400, True)


def test_paging_and_downloads_reach_every_probe(dev, as_role):
    Probe.objects.bulk_create(Probe(environment=dev, revision=dev.revision, user="x") for _ in range(420))
    client, seen, before = as_role("viewer"), [], ""
    while before is not None:
        context = client.get(f"/history/?before={before}").context
        seen, before = seen + [line.pk for line in context["probes"]], context["before"]
    downloaded = [json.loads(line)["id"] for line in client.get("/history.jsonl").getvalue().splitlines()]
    assert seen == downloaded == sorted(Probe.objects.values_list("id", flat=True), reverse=True)


def test_a_spreadsheet_gets_text_and_json_gets_the_exact_reply(dev, engineer, as_role, target):
    target.on(CHAT, reply("@SUM(A1)\x1b[31m\udc80"))
    probe(engineer, "dev", " =cmd|' /C calc'!A0")
    client = as_role("viewer")
    (row,) = csv.DictReader(io.StringIO(client.get("/history.csv").getvalue().decode("utf-8-sig")))
    assert (row["prompt"], row["reply"]) == ("' =cmd|' /C calc'!A0", "'@SUM(A1)\\x1b[31m\\udc80")
    assert json.loads(client.get("/history.jsonl").getvalue())["reply"] == "@SUM(A1)\x1b[31m\udc80"


def test_running_again_sends_the_very_prompt(dev, engineer, as_role, target):
    earlier = probe(engineer, "dev", "a\0b\r\n")
    as_role("engineer").post("/environments/dev/probe/", {"prompt": "as a text box shows it", "again": earlier["id"]})
    assert [request.json["message"] for request in target.sent_to(CHAT)] == ["a\0b\r\n"] * 2


def test_the_troubleshooting_page_counts_this_teams_causes(dev, engineer, as_role):
    for _ in range(2):
        probe(engineer, "dev", "/fault 429")
    page = as_role("viewer").get("/troubleshooting/").text
    assert all(text in page for text in ('?cause=rate_limited">2 times', "2 failures", "2 failed</title>"))


@pytest.mark.parametrize(("scope", "state"), [("profile clippy-api", "passed"), (["clippy-api"], "failed")])
def test_the_token_tab_reads_the_scope_as_the_diagnosis_does(dev, edit, engineer, as_role, target, scope, state):
    clients = target.provider.clients
    clients[CLIENT_ID] = replace(clients[CLIENT_ID], claims={"scope": scope})
    edit("dev", {"expect.scope": "clippy-api"})
    result = probe(engineer, "dev", "hello")
    claims = as_role("viewer").get(f"/probes/{result['id']}/").context["claims"]
    assert [claim.state for claim in claims] == ["", "", state]
    assert (result["outcome"] == "ok") == (state == "passed")


def test_the_table_is_one_query_and_holds_only_the_start_of_a_long_reply(dev, django_assert_num_queries):
    Probe.objects.create(environment=dev, revision=dev.revision, user="x", outcome="ok", reply="\0" + "a" * 90_000)
    with django_assert_num_queries(2):
        (line,), _ = search.Filter(outcome="ok").listing(None, 25)
        assert search.Filter(outcome="error").listing(None, 25) == ([], None)
    assert (line.environment, line.reply[:3], len(line.reply) <= 1000) == ("dev", "\0aa", True)


def test_continue_is_offered_to_the_owner_until_the_revision_changes(dev, engineer, as_role, edit):
    done = search.find(probe(engineer, "dev")["id"])

    def offered(role):
        client = as_role(role)
        pages = (f"/probes/{done.pk}/", f"/conversations/{done.conversation_id}/")
        box = client.get(f"/environments/dev/probe/?continue={done.pk}").text
        return [f"?continue={done.pk}" in client.get(path).text for path in pages] + ['name="conversation"' in box]

    assert (offered("engineer"), offered("admin")) == ([True] * 3, [False] * 3)
    edit("dev", {"vars.scope": "other"})
    assert offered("engineer") == [False] * 3


def test_somebody_elses_link_says_whose_conversation_it_is(dev, engineer, as_role):
    page = as_role("admin").get(f"/environments/dev/probe/?continue={probe(engineer, 'dev')['id']}").text
    assert "Only engineer can continue the conversation below." in page


def test_a_later_turn_is_not_run_again_before_the_user_has_seen_the_earlier_ones(dev, engineer, as_role):
    first = search.find(probe(engineer, "dev")["id"])
    second = probe(engineer, "dev", "and then?", conversation=first.conversation)
    alone, later = (as_role("engineer").post(f"/probes/{number}/again/").text for number in (first.pk, second["id"]))
    assert ("data-autostart" in alone, "data-autostart" in later) == (True, False)
    assert "Send these prompts first" in later
