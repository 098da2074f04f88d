"""Filling a new data folder with every kind of row."""

import uuid
from datetime import UTC, datetime

from django.contrib.auth.hashers import make_password

from clippyops.accounts import links, tokens, users
from clippyops.accounts.models import ApiToken, User
from clippyops.demo import completions, identity
from probes.adapters import versions
from probes.audit.actors import SYSTEM, Role
from probes.core.turn import Ask
from probes.environments import changes, keys, lookup
from probes.environments.plans import Change
from probes.exports import gate
from probes.exports.models import PlatformLink
from probes.exports.platform import account
from probes.runs import episodes, running
from probes.runs.probes import conversations

PASSWORD = "a made-up password"
AWKWARD = "NUL \x00, half a pair \ud83d, the escape's own mark \ufdd00041, <b>📎</b>"
SCRIPT = """\
def pre_process(context, inference_input):
    headers = {"Authorization": "Bearer " + context.secrets["api_key"]}
    return PreProcessResult(url=context.vars["endpoint"], headers=headers, json_body={"q": inference_input.prompt})


def post_process(context, raw_response):
    return PostProcessResult(output=raw_response.json_body["data"][0]["id"])
"""


def fill(url):
    """`url` is the practice target's. Return what only its maker can know about the folder."""
    for role in Role:
        users.add(SYSTEM, role.value, role)
    User.objects.filter(username="admin").update(password=make_password(PASSWORD))
    links.for_user(SYSTEM, users.find("viewer"))
    users.change(SYSTEM, users.find("engineer"), role=Role.ENGINEER, may_export_secrets=False, active=False)
    admin = users.find("admin").actor("page")
    token = tokens.create(admin, users.find("admin"), AWKWARD, 365, None, secrets_too=True)
    ApiToken.objects.update(expires_at=datetime(2200, 1, 1, tzinfo=UTC))  # or the tests would fail in a year
    _set_up_environments(admin, url)
    continuable = _run_probes(admin)
    gate.export(admin, lookup.environment("dev"), "dotenv", with_secrets=True)
    account.store(admin, account.Account("made-up-client", "made-up-platform-secret", "1234567890"))
    PlatformLink.objects.create(environment=lookup.environment("dev"), adapter_uuid=uuid.uuid4(), revision=2)
    return {"url": url, "token": token, "password": PASSWORD, "conversations": continuable}


def _set_up_environments(admin, url):
    clippy = {
        "vars.auth_url": url + identity.TOKEN_PATH,
        "vars.endpoint": f"{url}/api/chat",
        "secrets.client_id": identity.CLIENT_ID,
        "secrets.client_secret": identity.CLIENT_SECRET,
    }
    _save(admin, "dev", clippy | {"secrets.client_secret": "a made-up wrong secret é📎"})
    _save(admin, "staging", clippy | {"vars.scope": "profile", "expect.audience": "stack-clippy"})
    list(keys.rotate(admin))
    changes.switch(admin, lookup.environment("prod"), on=False)
    changes.open_door(admin, lookup.environment("dev"), opened=True)
    key = {"secrets.api_key": completions.API_KEY}
    model = key | {"vars.endpoint": f"{url}/v1/chat/completions", "vars.model": completions.MODEL}
    changes.create(admin, "model", "dev", versions.find("openai"), Change(model))
    _save(admin, "model", {"vars.system_prompt": "Be brief.\nBe kind."})
    first_version = versions.save(admin, "lister", SCRIPT)
    changes.create(admin, "uploaded", "dev", first_version, Change(key | {"vars.endpoint": f"{url}/v1/models"}))
    versions.save(admin, "lister", SCRIPT + "# A second version, which no environment uses.\n")
    changes.archive(admin, changes.create(admin, "retired", "dev", first_version), archived=True)


def _run_probes(admin):
    def probe(slug, prompt, **options):
        return running.probe(admin, lookup.environment(slug), Ask(prompt, 1), running.Options(**options)).wait()

    def converse(slug):
        number = probe(slug, "Who are you?")["conversation"]
        return probe(slug, "Remember the paper clip.", conversation=conversations.find(number))["conversation"]

    probe("dev", "This fails for its secret.")
    episodes.add_note(admin, episodes.ongoing()[0], AWKWARD)
    _save(admin, "dev", {"secrets.client_secret": identity.CLIENT_SECRET})
    for fault in ("502", "login", "cut", "guardrail", "empty", "blank"):
        probe("dev", f"/fault {fault}")
    for slug, prompt in (("dev", " "), ("model", "/fault length"), ("uploaded", AWKWARD), ("dev", "NUL \x00 📎")):
        probe(slug, prompt)
    probe("uploaded", "A draft.", draft=versions.draft("draft", SCRIPT.replace('"id"', '"absent"')), confirmed=True)
    running.probe(admin, lookup.environment("dev"), Ask("/fault slow"), running.Options()).close()
    running.try_credentials(admin, lookup.environment("dev"), running.Options()).wait()
    for slug in ("dev", "staging", "model", "uploaded"):
        running.validate(admin, lookup.environment(slug), running.Options()).wait()
    return {slug: converse(slug) for slug in ("dev", "model")}


def _save(admin, slug, settings):
    environment = lookup.environment(slug)
    changes.save(admin, environment, environment.revision.number, Change(settings), confirmed=True)
