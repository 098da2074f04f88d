import csv
import io
import json

import pytest

from probes.audit.actors import Actor, Role


@pytest.fixture
def viewer(as_role):
    Actor("ann", Role.ADMIN, "page").record("token.created", "first")
    Actor("ann", Role.ADMIN, "api").record("token.revoked", "second")
    Actor("joanna", Role.ADMIN, "page").record("token.revoked", "third")
    Actor("émile", Role.ADMIN, "page").record("user.added", "zoé")
    return as_role("viewer")


@pytest.mark.parametrize(
    ("query", "subjects"),
    [
        ("person=ann", ["second", "first"]),
        ("person=+ÉMILE", ["zoé"]),
        ("actor=ÉMI", ["zoé"]),
        ("text=ZOÉ", ["zoé"]),
        ("person=an", []),
        ("actor=ann", ["third", "second", "first"]),
        ("action=token.revoked", ["third", "second"]),
        ("action=Token.Revoked&person=ann", ["second"]),
        ("action=token", []),
        ("text=revoked", ["third", "second"]),
    ],
)
def test_the_page_and_its_downloads_find_the_same_entries(viewer, query, subjects):
    assert [entry.subject for entry in viewer.get(f"/audit/?{query}").context["entries"]] == subjects
    table = viewer.get(f"/audit.csv?{query}").getvalue().decode("utf-8-sig")
    assert [row["subject"] for row in csv.DictReader(io.StringIO(table))] == subjects
    lines = viewer.get(f"/audit.jsonl?{query}").getvalue().splitlines()
    assert [json.loads(line)["subject"] for line in lines] == subjects


def test_the_page_offers_what_is_recorded_and_shows_every_filter_in_force(viewer):
    page = viewer.get("/audit/?person=nobody&actor=ann").text
    assert '<option value="token.revoked">' in page
    assert '<option value="joanna">' in page
    assert '<option value="nobody" selected>' in page
    assert "Part of a name" in page
