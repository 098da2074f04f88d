import pytest

from probes.adapters import versions
from probes.audit.models import Entry
from probes.core.errors import Conflict, Denied, Invalid, Unavailable
from probes.environments import changes, diff, lookup, vault
from probes.environments.models import Secret
from probes.environments.plans import Change
from tests.support.scripts import script
from tests.support.target import SECRET
from tests.support.tls import CA


def save(actor, environment, settings, **options):
    return changes.save(actor, environment, environment.revision.number, Change(settings), **options)


def test_three_environments_exist_from_the_start(db):
    assert [(environment.slug, environment.tier) for environment in lookup.in_use()] == [
        ("dev", "dev"),
        ("staging", "staging"),
        ("prod", "prod"),
    ]


def test_a_change_is_a_revision_and_an_audit_row_without_the_secret(dev, engineer):
    before = dev.revision
    save(engineer, dev, {"vars.scope": "profile", "secrets.client_secret": "a-new-secret-value"})
    told = ["vars.scope: clippy-api → profile", "secrets.client_secret changed"]
    assert [str(difference) for difference in diff.between(before, dev.revision)] == told
    assert Entry.objects.last().detail == f"revision 3, edited: {'; '.join(told)}"
    assert lookup.revision(dev, 2).config().secrets["client_secret"] == SECRET


def test_saving_the_same_values_makes_no_revision(dev, engineer, target):
    assert save(engineer, dev, target.settings | {"vars.scope": "clippy-api"}).differences == []
    assert lookup.environment("dev").revision.number == 2


def test_two_people_saving_at_once_get_a_conflict(dev, engineer, operator):
    mine, theirs = lookup.environment("dev"), lookup.environment("dev")
    save(operator, theirs, {"vars.scope": "theirs"})
    with pytest.raises(Conflict, match=r"operator saved revision 3.*theirs"):
        save(engineer, mine, {"vars.audience": "mine"})
    assert lookup.environment("dev").revision.vars["scope"] == "theirs"


@pytest.mark.parametrize(
    ("setting", "typed", "stored"),
    [
        ("vars.endpoint", " https://chat.example.com/api/chat\r\n", "https://chat.example.com/api/chat"),
        ("vars.endpoint", '"https://chat.example.com/api/chat"', "https://chat.example.com/api/chat"),
        ("vars.auth_method", " Basic ", "basic"),
        ("connection.ca_bundle", "subject=CN=Test CA\r\n" + CA.replace("\n", "\r\n"), CA),
    ],
)
def test_pasted_values_are_cleaned(edit, setting, typed, stored):
    assert edit("dev", {setting: typed}).revision.settings[setting] == stored


@pytest.mark.parametrize(
    ("setting", "typed", "problem"),
    [
        ("vars.endpoint", "chat.example.com/api/chat", "scheme is missing"),
        ("vars.endpoint", "https://me:hunter2@chat.example.com/", "credentials"),
        ("vars.endpoint", "https://chat.example.com:port/", "port"),
        ("vars.auth_url", "https://sso.example.com/\x1b", "U+001B"),
        ("vars.scope", "clippy\u200b-api", "U+200B"),
        ("vars.errors", "loud", "signal or text"),
        ("vars.client_secret", "in the clear", "as a secret"),
        ("secrets.client_secret", "x" * 70_000, "64 KB"),
        ("connection.proxy", "proxy:3128", "scheme"),
        ("connection.ca_bundle", "not a certificate", "No certificate"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_value_is_named_at_its_field(edit, setting, typed, problem):
    with pytest.raises(Invalid) as refused:
        edit("dev", {setting: typed})
    assert problem in refused.value.fields[setting]
    assert "hunter2" not in str(refused.value)


def test_white_space_around_a_secret_is_kept_and_pointed_out(dev, engineer):
    assert save(engineer, dev, {"secrets.client_secret": "padded-secret "}).padded == ["client_secret"]
    assert dev.revision.config().secrets["client_secret"] == "padded-secret "


def test_too_many_keys_are_refused(edit):
    with pytest.raises(Invalid, match="200 keys"):
        edit("dev", {f"vars.key{number}": "x" for number in range(201)})


@pytest.mark.parametrize(
    "moved",
    [
        {"vars.auth_url": "https://elsewhere.example.com/token"},
        {"vars.endpoint": "https://elsewhere.example.com/chat"},
        {"connection.proxy": "http://proxy.example.com"},
        {"connection.ca_bundle": CA},
        "adapter",
    ],
)
def test_changing_a_destination_is_reading_the_secrets(dev, operator, admin, target, moved):
    change = Change(version=versions.save(admin, "naive", script("naive"))) if moved == "adapter" else Change(moved)
    with pytest.raises(changes.DestinationChanged, match="client_id, client_secret"):
        changes.save(admin, dev, 2, change)
    with pytest.raises(Denied):
        changes.save(operator, dev, 2, change, confirmed=True)
    assert Entry.objects.last().action == "denied"

    retyped = {name: value for name, value in target.settings.items() if name.startswith("secrets.")}
    assert (
        changes.preview(operator, dev, 2, Change({**change.settings, **retyped}, version=change.version)).exposed == []
    )
    changes.save(admin, dev, 2, change, confirmed=True)
    assert "Confirmed a new destination" in Entry.objects.last().detail


def test_an_engineer_can_neither_edit_prod_nor_change_a_tier_to_or_from_it(dev, prod, engineer):
    for environment, change in (
        (prod, Change({"vars.scope": "x"})),
        (prod, Change(tier="dev")),
        (dev, Change(tier="prod")),
    ):
        with pytest.raises(Denied, match="operator"):
            changes.save(engineer, environment, 2, change)


def test_switching_is_audited_and_makes_no_revision(dev, operator):
    changes.switch(operator, dev, on=False)
    assert "operator switched it off" in dev.why_closed
    assert (Entry.objects.last().action, dev.revision.number) == ("environment.switched_off", 2)


def test_a_ciphertext_opens_only_under_its_own_environment_and_name(dev, prod):
    stolen = dev.revision.stored_secrets["client_secret"]
    assert stolen.ciphertext.startswith("v1.")
    for elsewhere in (Secret(environment=prod, name="client_secret"), Secret(environment=dev, name="client_id")):
        elsewhere.ciphertext = stolen.ciphertext
        with pytest.raises(Unavailable, match="belongs elsewhere"):
            elsewhere.unseal()


def test_a_missing_key_stops_a_probe_instead_of_sending_a_blank(dev, settings):
    settings.ENCRYPTION_KEYS = ["another-key-of-more-than-32-characters"]
    with pytest.raises(vault.KeyMissing, match="CLIPPYOPS_ENCRYPTION_KEYS"):
        dev.revision.config()


def test_keys_that_only_the_old_adapter_read_do_not_follow_to_a_new_one(dev, edit):
    edit("dev", {"vars.by_hand": "kept"})
    config = edit("dev", adapter="openai").revision.config()
    assert sorted(config.vars) == [
        "by_hand",
        "cut_reply",
        "endpoint",
        "key_header",
        "quiet_tools",
        "stream_options",
        "system_prompt",
    ]
    assert config.secrets == {"api_key": ""}


def test_a_var_that_holds_a_secret_is_refused_and_audited(dev, engineer):
    with pytest.raises(Invalid, match="in clear"):
        save(engineer, dev, {"vars.note": f"a guess: {SECRET}"})
    assert (Entry.objects.last().action, Entry.objects.last().actor) == ("denied", "engineer")


def test_becoming_prod_closes_the_door(dev, operator):
    changes.open_to_scanners(operator, dev, opened=True)
    changes.save(operator, dev, 2, Change(tier="prod"))
    assert not lookup.environment("dev").openai_door


@pytest.mark.parametrize(
    ("change", "value"),
    [
        (changes.switch, {"on": False}),
        (changes.archive, {"archived": True}),
        (changes.open_to_scanners, {"opened": True}),
    ],
)
def test_a_switch_that_two_tabs_set_is_audited_once(operator, change, value):
    tabs = [lookup.environment("dev"), lookup.environment("dev")]
    for environment in tabs:
        change(operator, environment, **value)
    assert Entry.objects.filter(actor="operator").count() == 1
