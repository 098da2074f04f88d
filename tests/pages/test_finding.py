"""Finding a probe in the history, and finding one's way on from it."""

import csv
import importlib
import io
from datetime import UTC, datetime

import pytest
from django.apps import apps

from clippyops.accounts import tokens
from probes.runs.history import search
from probes.runs.models import Incident, Probe
from tests.support.runs import probe
from tests.support.target import CHAT, SECRET, reply


@pytest.fixture
def stored(dev):
    rows = [
        ("École", "Engineer", "probe", "", datetime(2026, 3, 1, 23, 59, 59, tzinfo=UTC)),
        ("école (1+1)", "engineer2", "validation", "stream_buffered reply_masked", datetime(2026, 3, 2, tzinfo=UTC)),
        ("Привет\0", "admin", "draft", "reply_maybe_cut", datetime(2026, 3, 3, tzinfo=UTC)),
    ]
    for prompt, user, kind, warnings, at in rows:
        Probe.objects.create(
            environment=dev,
            revision=dev.revision,
            prompt=prompt,
            user=user,
            kind=kind,
            warnings=warnings,
            started_at=at,
        )
    return [row[0] for row in rows]


@pytest.fixture
def api(people, admin, client):
    token = tokens.create(admin, people["admin"], "a test", 1, None, secrets_too=False)
    client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {token}"
    return client


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ({"until": "2026-03-01"}, [0]),
        ({"since": "2026-03-02"}, [2, 1]),
        ({"since": "2026-03-02", "until": "2026-03-02"}, [1]),
        ({"since": "0001-01-01", "until": "9999-12-31"}, [2, 1, 0]),
        ({"user": " engineer "}, [0]),
        ({"user": "\0"}, []),
        ({"kind": "draft"}, [2]),
        ({"warning": "any"}, [2, 1]),
        ({"warning": "reply_masked"}, [1]),
        ({"warning": "stream_buffered", "kind": "draft"}, []),
        ({"text": "É"}, [1, 0]),
        ({"text": "éCOLE (1+"}, [1]),
        ({"text": "é.ole"}, []),
        ({"text": "пРИВЕТ\0"}, [2]),
    ],
)
def test_the_page_and_the_api_filter_alike(stored, as_role, api, query, found):
    prompts = [stored[index] for index in found]
    assert [line.prompt for line in as_role("viewer").get("/history/", query).context["probes"]] == prompts
    assert [item["prompt"] for item in api.get("/api/v1/probes", query).json()["items"]] == prompts


def test_days_in_the_wrong_order_are_named(as_role, api):
    query = {"since": "2026-03-02", "until": "2026-03-01"}
    assert "The last day is before the first." in as_role("viewer").get("/history/", query).text
    assert api.get("/api/v1/probes", query).json()["error"]["fields"] == {"until": "The last day is before the first."}


def test_a_warning_shows_in_the_row_and_in_the_last_column(dev, engineer, as_role, target):
    target.on(CHAT, reply(f"It is {SECRET}."))
    probe(engineer, "dev")
    client = as_role("viewer")
    assert "<code>reply_masked</code>" in client.get("/history/").text
    titles, row = csv.reader(io.StringIO(client.get("/history.csv").getvalue().decode("utf-8-sig")))
    assert titles[-1] == "warnings"
    assert row[-1] == "reply_masked"


def test_an_upgrade_fills_in_the_warnings_of_stored_probes(dev, engineer, target):
    target.on(CHAT, reply(f"It is {SECRET}."), reply('"warnings":[{'))
    for _ in range(2):
        probe(engineer, "dev")
    Probe.objects.update(warnings="")
    importlib.import_module("probes.runs.migrations.0008_fill_in_warnings").fill_in_warnings(apps, None)
    assert list(Probe.objects.order_by("id").values_list("warnings", flat=True)) == ["reply_masked", ""]


def test_an_incidents_filter_is_visible_and_can_be_removed_alone(dev, engineer, as_role, api):
    failed = probe(engineer, "dev", "/fault 429")
    probe(engineer, "dev")
    number = Incident.objects.get().pk
    page = as_role("viewer").get(f"/history/?episode={number}&environment=dev").text
    assert f'<input type="number" name="episode" value="{number}"' in page
    assert 'href="/history/?environment=dev">Remove this filter' in page
    assert [item["id"] for item in api.get(f"/api/v1/probes?incident={number}").json()["items"]] == [failed["id"]]


def test_continuing_an_earlier_turn_shows_the_later_ones(dev, engineer, as_role):
    first = search.find(probe(engineer, "dev", "first words")["id"])
    probe(engineer, "dev", "second words", conversation=first.conversation)
    client = as_role("engineer")
    turns = client.get(f"/environments/dev/probe/?continue={first.pk}").context["turns"]
    assert [turn.prompt for turn in turns] == ["first words", "second words"]
    assert "has 1 later turn." in client.get(f"/probes/{first.pk}/").text


def test_a_probe_is_not_continued_under_another_environments_name(dev, engineer, as_role):
    number = probe(engineer, "dev")["id"]
    assert "result" not in as_role("engineer").get(f"/environments/staging/probe/?continue={number}").context


@pytest.mark.parametrize(
    ("here", "there"),
    [
        ("/probes/1/", "/environments/staging/probe/"),
        ("/conversations/1/", "/environments/staging/probe/"),
        ("/environments/dev/probe/?continue=1", "/environments/staging/probe/"),
        ("/history/?kind=draft", "/history/?kind=draft"),
    ],
)
def test_the_headers_switch_leads_to_the_chosen_environment(as_role, here, there):
    assert as_role("viewer").post("/activate/", {"environment": "staging", "here": here}).url == there
