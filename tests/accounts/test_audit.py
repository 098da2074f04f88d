import ast
import csv
import io
import json

import pytest

from clippyops.accounts import tokens
from probes.audit.actors import Actor, Role
from probes.audit.models import KINDS
from tests.support.site import ROOT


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
        ("text=zoe", ["zoé"]),
        ("actor=emile", ["zoé"]),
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


def test_a_change_through_the_api_names_its_token_even_once_that_is_revoked(client, people, admin, as_role):
    token = tokens.create(admin, people["admin"], "Nightly CI", 1, None, secrets_too=False)
    change, public_id = {"revision": 1, "rate_limit": 5}, token.split("_")[1]
    client.patch("/api/v1/environments/dev", change, "application/json", headers={"Authorization": f"Bearer {token}"})
    tokens.revoke(admin, public_id)
    page = as_role("viewer").get("/audit/?kind=changes&text=nightly")
    assert [entry.action for entry in page.context["entries"]] == ["environment.scanner_options_set"]
    assert f"Token: Nightly CI ({public_id})" in page.text


def _calls(trees, name):
    """Yield each call of a function of this name, with the function that makes it."""
    for function in (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)):
        for call in (node for node in ast.walk(function) if isinstance(node, ast.Call)):
            if ast.unparse(call.func).rpartition(".")[2] == name:
                yield function, call


def _texts(trees, function, value):
    """Return the texts that an argument can be, following a name to its assignments or to the function's callers."""
    match value:
        case ast.Constant(text):
            return {text}
        case ast.JoinedStr([ast.Constant(start), *_]):
            return {start}
        case ast.IfExp(_, one, other):
            return _texts(trees, function, one) | _texts(trees, function, other)
    name, parameters = ast.unparse(value), [arg.arg for arg in function.args.args if arg.arg != "self"]
    if name in parameters:
        sources = [(caller, call.args[parameters.index(name)]) for caller, call in _calls(trees, function.name)]
    else:
        assignments = (node for node in ast.walk(function) if isinstance(node, ast.Assign))
        sources = [(function, node.value) for node in assignments if ast.unparse(node.targets[0]) == name]
    assert sources, f"{function.name} records {name}, which cannot be traced to a text"
    return {text for source in sources for text in _texts(trees, *source)}


def test_every_action_has_a_kind():
    sources = [path.read_text() for package in ("probes", "clippyops") for path in (ROOT / package).rglob("*.py")]
    trees = [ast.parse(source) for source in sources if ".record(" in source or "audit(" in source]
    recordings = [
        (function, call.args[0])
        for function, call in _calls(trees, "record")
        if any(word in ast.unparse(call.func) for word in ("actor", "owner", "SYSTEM", "STRANGER"))
    ]
    actions = {text for recording in recordings for text in _texts(trees, *recording)}
    assert {"destination.added", "environment.archived", "exported_with_secrets", "signed_in"} <= actions
    beginnings = tuple(beginning for kind in KINDS.values() for beginning in kind)
    assert {action for action in actions if not action.startswith(beginnings)} == set()
