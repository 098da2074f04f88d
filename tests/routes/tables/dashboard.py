from probes.adapters import versions
from probes.environments import changes
from tests.routes.tables import API, CHAT, DEV, NO_PLATFORM, PROD, Refusal
from tests.support.results import suggest
from tests.support.runs import probe, validate
from tests.support.scripts import script

SAVE = {"base": 2, "adapter": "{version}", "vars.scope": "x"}
NO_SSO = Refusal(404, "Single sign-on is not set up.")
ROWS = [
    ("stranger", "GET /accounts/login/"),
    ("stranger", "GET /accounts/logout/"),
    ("stranger", "POST /accounts/oidc/sso/login/", {}, NO_SSO),
    ("stranger", "GET /accounts/oidc/sso/login/callback/", {}, NO_SSO),
    ("stranger", "GET /link/unknown/", {}, Refusal(404, "clippyops user link NAME")),
    ("viewer", "GET /"),
    ("viewer", "GET /accounts/csrf-token/"),
    ("viewer", "POST /activate/", {"environment": "prod"}),
    ("viewer", "GET /probe/"),
    ("viewer", "GET /environments/new/"),
    ("engineer", "POST /environments/new/", {"slug": "x", "tier": "dev", "adapter": "{version}"}),
    ("operator", "POST /environments/new/", {"slug": "x", "tier": "prod", "adapter": "{version}"}),
    ("viewer", "GET /environments/compare/"),
    ("viewer", f"GET {PROD}/"),
    ("engineer", f"POST {DEV}/", SAVE | {"tier": "dev"}),
    ("operator", f"POST {PROD}/", SAVE | {"tier": "prod"}),
    ("admin", f"POST {DEV}/", SAVE | {"tier": "dev", "vars.endpoint": "https://example.com/", "confirmed": "on"}),
    *(("operator", f"POST {DEV}/act/", {"action": action}) for action in ("on", "off", "archive", "open_door")),
    ("operator", f"POST {DEV}/act/", {"action": "archive", "ask": ""}),
    ("engineer", f"POST {DEV}/adopt/", {"base": 2}),
    ("viewer", f"GET {PROD}/probe/"),
    *(("engineer", f"POST {DEV}/{action}/", {"prompt": "hi"}) for action in ("probe", "validate", "credentials")),
    *(
        ("operator", f"POST {PROD}/{action}/", {"prompt": "hi", "confirmed": "on"})
        for action in ("probe", "validate", "credentials")
    ),
    ("viewer", f"GET {DEV}/import/"),
    ("engineer", f"POST {DEV}/import/", {"text": "SCOPE=x"}),
    ("operator", f"POST {PROD}/import/", {"text": "SCOPE=x"}),
    ("viewer", f"GET {DEV}/revisions/"),
    ("viewer", f"GET {DEV}/revisions/1/"),
    ("engineer", f"POST {DEV}/revisions/1/", {"base": 2}),
    ("admin", f"POST {DEV}/revisions/1/", {"base": 2, "secrets": "on"}),
    ("viewer", f"GET {DEV}/promote/?to=staging"),
    ("operator", f"POST {DEV}/promote/?to=prod", {"base": 2, "source_base": 2, "settings": "vars.scope"}),
    ("viewer", f"GET {DEV}/application/"),
    ("operator", f"POST {DEV}/application/", {"application": "Sales bot"}),
    ("viewer", f"GET {PROD}/clone/"),
    ("engineer", f"POST {PROD}/clone/", {"slug": "x", "tier": "dev"}),
    ("admin", f"POST {DEV}/clone/", {"slug": "x", "tier": "dev", "secrets": "on"}),
    ("viewer", f"GET {DEV}/export/"),
    ("engineer", f"POST {DEV}/export/mend/", {"base": 2}, Refusal(409, "Nothing was changed.")),
    ("operator", f"POST {DEV}/export/download/", {"base": 2, "format": "dotenv"}),
    ("admin", f"POST {DEV}/export/download/", {"base": 2, "format": "dotenv", "with_secrets": "on"}),
    ("admin", f"POST {DEV}/export/download/", {"base": 2, "key": "client_secret"}),
    ("viewer", f"GET {DEV}/push/"),
    ("operator", f"POST {DEV}/push/", {}, NO_PLATFORM),
    *(("viewer", f"GET /{page}{suffix}") for page in ("history", "audit") for suffix in ("/", ".csv", ".jsonl")),
    ("viewer", "GET /probes/{probe}/"),
    ("viewer", "GET /probes/{probe}/panel/"),
    ("viewer", "POST /probes/{probe}/again/"),
    ("engineer", "POST /probes/{replied}/not-a-reply/"),
    ("engineer", "POST /probes/{advised}/suggestion/"),
    ("viewer", "GET /conversations/{conversation}/"),
    ("viewer", "GET /troubleshooting/"),
    ("viewer", "GET /troubleshooting/{episode}/"),
    ("engineer", "POST /troubleshooting/{episode}/", {"text": "a note"}),
    ("engineer", "POST /troubleshooting/{episode}/notes/{own_note}/remove/"),
    ("admin", "POST /troubleshooting/{episode}/notes/{others_note}/remove/"),
    ("viewer", "GET /adapters/"),
    ("viewer", "GET /adapters/mine/1/"),
    ("admin", "POST /adapters/mine/1/", {"form-TOTAL_FORMS": 0, "form-INITIAL_FORMS": 0}),
    ("admin", "GET /adapters/mine/1/edit/"),
    ("admin", "GET /adapters/mine/1/erase/"),
    ("admin", "POST /adapters/new/", {"name": "x", "source": "call_target = 1", "save": ""}),
    (
        "admin",
        "POST /adapters/try/",
        {"source": "call_target = 1", "environment": "dev", "prompt": "x", "confirmed": "on"},
    ),
    ("admin", "GET /platform/"),
    ("admin", "POST /platform/", {"forget": ""}),
    ("admin", "GET /users/"),
    ("admin", "POST /users/", {"username": "x", "role": "admin"}),
    ("admin", "POST /users/viewer/", {"action": "link"}),
    ("viewer", "GET /account/"),
    ("viewer", "POST /account/", {"name": "x", "days": 1, "role": "viewer"}),
    ("admin", "POST /tokens/{admins_token}/revoke/"),
    ("viewer", f"GET {API}/docs"),
    ("viewer", f"GET {API}/openapi.json"),
    ("viewer", f"GET {API}/environments"),
    ("engineer", f"POST {API}/environments", {"slug": "x"}),
    ("viewer", f"GET {API}{PROD}"),
    ("engineer", f"PATCH {API}{DEV}", {"revision": 2}),
    ("operator", f"PATCH {API}{PROD}", {"revision": 2}),
    ("operator", f"POST {API}{DEV}/toggle", {"enabled": False}),
    ("operator", f"POST {API}/applications/rename", {"application": "my chatbot", "name": "Sales bot"}),
    ("operator", f"PATCH {API}{DEV}", {"revision": 2, "application": "Sales bot"}),
    ("operator", f"POST {API}{DEV}/exports", {}),
    ("admin", f"POST {API}{DEV}/exports", {"with_secrets": True}),
    ("engineer", f"POST {API}{DEV}/probes", {"prompt": "hi"}),
    ("operator", f"POST {API}{PROD}/probes", {"prompt": "hi", "confirm": True}),
    ("engineer", f"POST {API}{DEV}/validations", {}),
    ("viewer", f"GET {API}{DEV}/probes"),
    ("viewer", f"GET {API}/probes"),
    ("viewer", f"GET {API}/probes/{{probe}}"),
    ("viewer", f"GET {API}/openai/models"),
    ("engineer", f"POST {API}/openai/chat/completions", CHAT | {"model": "dev"}),
    ("operator", f"POST {API}/openai/chat/completions", CHAT | {"model": "prod"}),
]


def prepare(world):
    admin = world.admin
    failed = probe(admin, "dev", "/fault 502")
    replied = validate(admin, "dev")
    suggest(failed["id"], "vars.audience", "chat")
    versions.save(admin, "mine", script("api_key"))
    for environment in (world.dev, world.prod):
        changes.open_to_scanners(admin, environment, opened=True)
    episode = world.as_role("viewer").get(f"/probes/{failed['id']}/").context["story"].episode
    own, others = (episode.notes.create(author=author, text="a note") for author in (world.role, "someone else"))
    return {
        "probe": failed["id"],
        "conversation": failed["conversation"],
        "version": world.dev.revision.version_id,
        "admins_token": world.tokens["admin"][5:17],
        "replied": replied["id"],
        "advised": failed["id"],
        "episode": episode.pk,
        "own_note": own.pk,
        "others_note": others.pk,
    }
