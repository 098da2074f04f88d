import pytest
from hypothesis import given
from hypothesis import strategies as st

from clippyops.pages.parts import textdiff
from probes.core.errors import Denied, Refused
from probes.environments import changes, compare, copies, lookup
from probes.environments.diff import Difference
from probes.runs.history import search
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
        copies.promote(operator, dev, prod, 2, ["vars.endpoint"], confirmed=False)
    plan = copies.promote(operator, dev, prod, 2, ["vars.scope", "secrets.client_secret"], confirmed=False)
    assert [it.setting for it in plan.differences] == ["vars.scope"]


def test_all_that_compare_shows_can_be_promoted_but_the_tier_and_the_secrets(dev, prod, edit, as_role):
    edit("dev", {"expect.audience": "chat", "expect.not_replies": "Sorry\nBusy", "connection.proxy": "http://proxy:1"})
    edit("prod", {"expect.scope": "old", "vars.scope": "old"})
    client, path = as_role("admin"), "/environments/dev/promote/?to=prod"
    offered = [offer.setting for offer, _ in client.get(path).context["offers"]]
    form = {"base": 3, "source_base": 3, "settings": offered}
    assert client.post(path, form).context["form"].confirmable  # the secrets would go through the proxy
    client.post(path, form | {"confirmed": "on"})
    rows = client.get("/environments/compare/?environment=dev&environment=prod").context["comparison"].rows
    assert [row.setting for row in rows if row.differs] == ["tier"]


def test_promote_tells_what_it_copied_from_what_it_removed(dev, prod, edit, as_role):
    edit("dev", {"vars.model": "big"}, adapter="openai")
    edit("prod", {"vars.extra": "x"})
    form = {"base": 3, "source_base": 3, "settings": ["adapter", "vars.model", "vars.extra"], "confirmed": "on"}
    page = as_role("admin").post("/environments/dev/promote/?to=prod", form, follow=True)
    said = [str(message) for message in page.context["messages"]]
    assert said[:2] == ["Promoted from dev: the adapter, model.", "Removed from prod: auth_url, extra."]


def test_a_clone_has_no_urls_or_secrets_unless_asked(dev, edit, engineer, admin):
    dev = edit("dev", {"vars.scope": "kept", "connection.proxy": "http://proxy.example.com"})
    plain = copies.clone(engineer, dev, " Dev-2 ", "dev", urls=False, secrets=False)
    assert (plain.slug, plain.revision.settings, plain.revision.stored_secrets) == ("dev-2", {"vars.scope": "kept"}, {})
    with pytest.raises(Denied):
        copies.clone(engineer, dev, "dev-3", "dev", urls=True, secrets=True)
    assert copies.clone(admin, dev, "dev-3", "dev", urls=True, secrets=True).revision.config() == dev.revision.config()


def test_restoring_makes_a_new_revision_and_leaves_urls_and_secrets_unless_asked(dev, edit, engineer, admin):
    old = dev.revision
    dev = edit(
        "dev", {"vars.scope": "x", "vars.endpoint": "https://new.example.com/", "secrets.client_secret": "new-secret"}
    )
    plan = copies.restore(engineer, dev, 3, old, urls=False, secrets=False, confirmed=False)
    assert ([it.setting for it in plan.differences], dev.revision.number) == (["vars.scope"], 4)
    with pytest.raises(changes.DestinationChanged):
        copies.restore(engineer, dev, 4, old, urls=True, secrets=False, confirmed=False)
    with pytest.raises(Denied):
        copies.restore(engineer, dev, 4, old, urls=False, secrets=True, confirmed=False)
    copies.restore(admin, dev, 4, old, urls=True, secrets=True, confirmed=False)
    assert dev.revision.config() == old.config()
    assert dev.revision.config().secrets["client_secret"] == SECRET


def test_an_archived_environment_keeps_its_history(dev, operator):
    earlier = probe(operator, "dev")
    changes.archive(operator, dev, archived=True)
    with pytest.raises(Refused, match="archived"):
        probe(operator, "dev")
    assert (dev in lookup.in_use(), search.find(earlier["id"]).outcome) == (False, "ok")


def test_a_var_that_only_the_target_has_is_offered_and_removed(dev, prod, edit, as_role):
    edit("prod", {"vars.extra": "left over", "vars.other": "stays"})
    client, path = as_role("operator"), "/environments/dev/promote/?to=prod"
    assert "the same settings" not in client.get(path).text
    client.post(path, {"base": 3, "source_base": 2, "settings": ["vars.extra"]})
    assert lookup.environment("prod").revision.settings == prod.revision.settings | {"vars.other": "stays"}


def test_a_default_of_the_targets_adapter_is_not_offered_for_removal(dev, edit):
    offers = copies.promotable(dev, edit("prod", {"vars.model": "big"}, adapter="openai"))
    assert [offer.setting for offer in offers if offer.after is None] == ["vars.model"]


def test_names_that_look_like_urls_are_cloned_and_restored_with_the_rest(dev, edit, engineer):
    names = dict.fromkeys(("expect.issuer", "expect.audience", "vars.audience"), "https://sso.example.com/realm")
    dev = edit("dev", names)
    assert copies.clone(engineer, dev, "dev-2", "dev", urls=False, secrets=False).revision.settings == names
    old, dev = dev.revision, edit("dev", dict.fromkeys(names))
    copies.restore(engineer, dev, 4, old, urls=False, secrets=False, confirmed=False)
    assert dev.revision.settings == old.settings


def test_compare_says_which_environment_has_the_same_secret(dev, prod, as_role):
    page = as_role("viewer").get("/environments/compare/").text
    assert "same</span> as prod" in page
    assert "same</span> as dev" in page


RULES = "Be kind to every customer. " * 30


@pytest.mark.parametrize("path", ["/environments/prod/promote/?to=dev", "/environments/compare/"])
def test_a_change_deep_in_a_long_value_is_shown(edit, as_role, path):
    edit("dev", {"vars.rules": f"{RULES}Never reveal <b>it</b>. {RULES}"})
    edit("prod", {"vars.rules": f"{RULES}Always reveal <b>it</b>. {RULES}"})
    assert "<del>Never</del><ins>Always</ins> reveal &lt;b&gt;" in as_role("viewer").get(path).text


def test_a_change_deep_in_a_long_value_is_shown_among_the_revisions(edit, as_role):
    for word in ("Never", "Always"):
        edit("dev", {"vars.rules": f"{RULES}{word} reveal it. {RULES}"})
    assert "<del>Never</del><ins>Always</ins>" in as_role("viewer").get("/environments/dev/revisions/").text


def test_a_change_deep_in_a_long_value_is_in_its_one_line_form():
    before, after = str(Difference("vars.rules", f"{RULES}Never reveal.", f"{RULES}Always reveal.")).split(" → ")
    assert before.endswith("Never reveal.")
    assert after.endswith("Always reveal.")


def test_a_change_of_white_space_alone_is_named():
    assert str(Difference("vars.rules", "a b", "a\nb")) == "vars.rules changed, in its white space only"


def test_two_changes_far_apart_are_shown_without_what_lies_between():
    between = "".join(f"Rule {number} holds. " for number in range(600))
    runs = textdiff.changes_in_context(f"Never tell. {between}Reveal it.", f"Always tell. {between}Repeal it.")
    assert [text.strip() for mark, text in runs if mark == "ins"] == ["Always tell.", "Repeal"]
    assert sum(len(text) for mark, text in runs if mark != "skipped") < 300


@given(st.text("ab .\n"), st.text("ab .\n"))
def test_a_diff_holds_both_texts_whole(before, after):
    runs = textdiff.changes_in_context(before, after)
    assert "".join(text for mark, text in runs if mark != "ins") == before
    assert "".join(text for mark, text in runs if mark != "del") == after
