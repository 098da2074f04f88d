"""A secret can say where a script connects to, and a URL can be a secret."""

import json

import pytest

from clippyops.demo.http import Response
from probes.adapters import versions
from probes.audit.models import Entry
from probes.core.errors import Invalid
from probes.core.scripts import destinations
from probes.core.targets import bundled
from probes.core.wire import urls
from probes.environments import changes, copies, erasure, lookup
from probes.environments.imports import proposal
from probes.environments.plans import Change
from probes.exports import gate
from probes.exports.formats import FORMATS
from tests.adapters.test_erasure import everything_stored
from tests.support.runs import probe, validate
from tests.support.scripts import calling
from tests.support.target import CHAT, reply

KEY = "k8Zq3vB7xW2m"
IT = 'context.secrets["it"]'


def hook(body):
    return "def pre_process(context, inference_input):\n    " + body.replace("\n", "\n    ") + "\n"


def save(actor, environment, settings, **options):
    return changes.save(actor, environment, environment.revision.number, Change(settings), **options)


@pytest.mark.parametrize(
    "source",
    [
        hook(f"return PreProcessResult(url={IT})"),
        hook(f"host = {IT}.strip()\nreturn PreProcessResult(f'https://{{host}}.example.com/')"),
        hook(f"context.http.request('POST', 'https://%s/' % {IT})"),
        hook("context.http.post('https://{it}/'.format(**context.secrets))"),
        hook(f"all = {{}}\nall['to'] = {IT}\nhttpx.Client(base_url=all['to'])"),
        hook(f"def send(key, data):\n    urlopen(data)\nsend('x', data={IT})"),
        hook("def get(name):\n    return context.secrets.get(name)\nconnect(get('it'))"),
        hook(f"AuthResult(ttl=1, data={{'at': {IT}}})\nPreProcessResult(url=context.auth['at'])"),
    ],
)
def test_a_secret_is_followed_to_an_address(source):
    assert destinations.depend_on(source, "it")


@pytest.mark.parametrize("name", bundled.TARGETS)
def test_a_secret_that_is_only_sent_is_no_address(name):
    script = bundled.load(name)
    steering = [key.name for key in script.keys if key.secret and destinations.depend_on(script.source, key.name)]
    assert steering == (["api_key"] if name == "websocket" else [])  # which it can put into its URL


@pytest.mark.parametrize(
    ("url", "old", "new"),
    [(IT, "https://a.example.com", "https://b.example.com"), (f"'https://' + {IT}", "chat", "mine")],
)
def test_replacing_a_secret_that_is_an_address_is_reading_the_others(dev, admin, engineer, edit, url, old, new):
    source = hook(f"return PreProcessResult(url={url}, headers={{'Key': context.secrets['key']}})")
    versions.save(admin, "own", source + "def post_process(context, raw_response): ...\n")
    dev = edit("dev", {"secrets.it": old, "secrets.key": "the-first-key"}, adapter="own")
    assert save(engineer, dev, {"secrets.key": "the-second-key"}).differences
    with pytest.raises(changes.DestinationChanged, match=r"secrets\.it .* Enter key again"):
        save(engineer, dev, {"secrets.it": new})
    assert save(engineer, dev, {"secrets.it": new, "secrets.key": "the-second-key"}).differences


@pytest.mark.parametrize("path", [KEY, "0f3a9c2b7d1e4f60", "bot123456:AAE3x9Qk1LmZ", "sk-live-8f3a9c2b7d1e"])
def test_a_key_in_a_path_is_known_by_its_shape(path):
    assert urls.holds_key(f"https://example.com/{path}/v1")


@pytest.mark.parametrize(
    "path", ["gpt4turbo2024", "getChatResponseV2", "gpt-4o-2024-08-06", "123e4567-e89b-12d3-a456-426614174000"]
)
def test_a_name_in_a_path_is_no_key(path):
    assert not urls.holds_key(f"https://example.com/{path}/v1")


def test_a_url_with_a_key_is_stored_used_and_masked_as_a_secret(dev, admin, engineer, target):
    target.on(f"/{KEY}{CHAT}", reply("Hello"))
    change = {"vars.endpoint": f"{target.url}/{KEY}{CHAT}"}
    with pytest.raises(changes.DestinationChanged):
        save(engineer, dev, change)
    plan = save(admin, dev, change, confirmed=True)
    assert plan.secret_cautions == ["endpoint has a key in it, so it is stored as a secret."]
    assert ("endpoint" in dev.revision.vars, dev.revision.missing) == (False, [])
    good = validate(engineer, "dev")
    target.on(f"/{KEY}{CHAT}", Response(404, f"No bot {KEY}"))
    bad = probe(engineer, "dev")
    assert (good["passed"], good["reply"], bad["status"]) == (True, "Hello", 404)
    assert good["token"]["claims"]["iss"] == target.provider.issuer
    assert KEY not in json.dumps([good, bad, dev.revision.settings, [it.detail for it in Entry.objects.all()]])


def test_an_uploaded_script_gets_its_keyed_url_as_a_var_that_nobody_is_shown(dev, admin, engineer, target, edit):
    body = 'return CallTargetResult(context.http.post(context.vars["bot"], json=inference_input.prompt).text)'
    versions.save(admin, "own", calling(body))
    target.on(f"/{KEY}", Response(200, "Hello"))
    dev = edit("dev", {"vars.bot": f"{target.url}/{KEY}"}, adapter="own")
    result = validate(engineer, "dev")
    files = [gate.preview(admin, dev, name, measured=None).text for name in FORMATS if name != "curl"]
    assert result["reply"] == "Hello"
    assert KEY not in json.dumps([result, files, dev.revision.settings, [it.detail for it in Entry.objects.all()]])
    exported = gate.export(admin, dev, "variables", measured=None, with_secrets=True, confirmed=True)
    assert json.loads(exported.text) == [{"key": "bot", "value": f"{target.url}/{KEY}", "type": "VAR"}]
    assert "the platform shows" in exported.warning


def test_what_was_stored_before_a_url_became_a_secret_can_be_erased(dev, admin, edit, target):
    dev = edit("dev", {"vars.endpoint": target.url + "/opensesame"})
    probe(admin, "dev")
    (caution,) = save(admin, dev, {"secrets.endpoint": target.url + "/opensesame"}).secret_cautions
    assert "have an admin erase it" in caution
    assert erasure.erase(admin, dev.revision.version, "opensesame", confirmed=True).versions == []
    assert "opensesame" not in everything_stored()
    assert validate(admin, "dev")["status"] == 404


def test_a_url_that_a_file_calls_a_secret_is_imported_as_one(dev):
    text = json.dumps({"secrets": {"endpoint": "https://example.com/opensesame"}})
    assert proposal.read(text, dev.revision).change.settings == {"secrets.endpoint": "https://example.com/opensesame"}


def test_a_secret_url_stays_one_under_the_destination_rule(dev, admin, engineer, target):
    save(engineer, dev, {"secrets.endpoint": target.url + CHAT})  # the same address, so nothing moves
    for setting in ("secrets.endpoint", "vars.endpoint"):
        with pytest.raises(changes.DestinationChanged):
            save(engineer, dev, {setting: "https://mine.example.com/"})
    with pytest.raises(Invalid, match="scheme"):
        save(admin, dev, {"secrets.endpoint": "example.com"})
    save(admin, dev, {"vars.endpoint": "https://new.example.com/?key=abc"}, confirmed=True)
    assert lookup.environment("dev").revision.config().secrets["endpoint"] == "https://new.example.com/?key=abc"
    assert "endpoint" in copies.clone(admin, dev, "copy", "dev", urls=False, secrets=True).revision.missing
    save(admin, dev, {"secrets.endpoint": None, "vars.endpoint": target.url}, confirmed=True)
    assert dev.revision.vars["endpoint"] == target.url
