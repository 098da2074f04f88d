import pytest

from probes.core.errors import Denied, Refused
from probes.environments import changes, compare, copying, lookup
from probes.runs import history
from tests.support.runs import probe
from tests.support.target import SECRET


def test_secrets_compare_as_same_different_or_missing_and_prod_is_warned(dev, prod, edit):
    prod = edit("prod", {"secrets.client_secret": "prods-own-secret"})
    comparison = compare.compare([dev, lookup.environment("staging"), prod])
    assert {row.setting: row.cells for row in comparison.rows if row.secret} == {
        "secrets.client_id": ["same", "missing", "same"],
        "secrets.client_secret": ["different", "missing", "different"],
    }
    assert comparison.warnings == [
        "prod shares a secret with dev: client_id.",
        "prod shares a host with dev: 127.0.0.1.",
    ]


def test_only_what_is_chosen_is_promoted(dev, prod, edit, operator):
    dev = edit("dev", {"vars.scope": "new", "vars.audience": "new", "vars.endpoint": "https://dev.example.com/"})
    with pytest.raises(changes.DestinationChanged):
        copying.promote(operator, dev, prod, 2, ["vars.endpoint"], confirmed=False)
    plan = copying.promote(operator, dev, prod, 2, ["vars.scope", "secrets.client_secret"], confirmed=False)
    assert [it.setting for it in plan.differences] == ["vars.scope"]


def test_a_clone_has_no_urls_or_secrets_unless_asked(dev, edit, engineer, admin):
    dev = edit("dev", {"vars.scope": "kept", "connection.proxy": "http://proxy.example.com"})
    plain = copying.clone(engineer, dev, " Dev-2 ", "dev", urls=False, secrets=False)
    assert (plain.slug, plain.revision.settings, plain.revision.stored_secrets) == ("dev-2", {"vars.scope": "kept"}, {})
    with pytest.raises(Denied):
        copying.clone(engineer, dev, "dev-3", "dev", urls=True, secrets=True)
    assert copying.clone(admin, dev, "dev-3", "dev", urls=True, secrets=True).revision.config() == dev.revision.config()


def test_restoring_makes_a_new_revision_and_leaves_urls_and_secrets_unless_asked(dev, edit, engineer, admin):
    old = dev.revision
    dev = edit(
        "dev", {"vars.scope": "x", "vars.endpoint": "https://new.example.com/", "secrets.client_secret": "new-secret"}
    )
    plan = copying.restore(engineer, dev, 3, old, urls=False, secrets=False, confirmed=False)
    assert ([it.setting for it in plan.differences], dev.revision.number) == (["vars.scope"], 4)
    with pytest.raises(changes.DestinationChanged):
        copying.restore(engineer, dev, 4, old, urls=True, secrets=False, confirmed=False)
    with pytest.raises(Denied):
        copying.restore(engineer, dev, 4, old, urls=False, secrets=True, confirmed=False)
    copying.restore(admin, dev, 4, old, urls=True, secrets=True, confirmed=False)
    assert dev.revision.config() == old.config()
    assert dev.revision.config().secrets["client_secret"] == SECRET


def test_an_archived_environment_keeps_its_history(dev, operator):
    earlier = probe(operator, "dev")
    changes.archive(operator, dev, archived=True)
    with pytest.raises(Refused, match="archived"):
        probe(operator, "dev")
    assert (dev in lookup.in_use(), history.find(earlier["id"]).outcome) == (False, "ok")
