"""Every route and API operation, for every role and for a stranger. A route that is not listed here fails."""

import json

import pytest
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver, resolve

from clippyops.accounts import tokens
from clippyops.api.routes import schema
from probes.adapters import uploads
from probes.audit.actors import Role
from probes.environments import changes
from tests.support.results import suggest
from tests.support.runs import probe, validate
from tests.support.scripts import script

ROLES = ["stranger", *Role.values]
DEV, PROD, API = "/environments/dev", "/environments/prod", "/api/v1"
SAVE = {"base": 2, "adapter": "{version}", "vars.scope": "x"}
CHAT = {"messages": [{"role": "user", "content": "hi"}]}

# The least role that gets through, the request, and its data.
TABLE = [
    ("stranger", "GET /accounts/login/"),
    ("stranger", "GET /accounts/logout/"),
    ("stranger", "POST /accounts/oidc/sso/login/"),
    ("stranger", "GET /accounts/oidc/sso/login/callback/"),
    ("stranger", "GET /link/unknown/"),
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
    ("viewer", f"GET {PROD}/clone/"),
    ("engineer", f"POST {PROD}/clone/", {"slug": "x", "tier": "dev"}),
    ("admin", f"POST {DEV}/clone/", {"slug": "x", "tier": "dev", "secrets": "on"}),
    ("viewer", f"GET {DEV}/export/"),
    ("operator", f"POST {DEV}/export/download/", {"base": 2, "format": "dotenv"}),
    ("admin", f"POST {DEV}/export/download/", {"base": 2, "format": "dotenv", "with_secrets": "on"}),
    ("admin", f"POST {DEV}/export/download/", {"base": 2, "key": "client_secret"}),
    ("viewer", f"GET {DEV}/push/"),
    ("operator", f"POST {DEV}/push/"),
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
ANY_ID = dict.fromkeys(
    ("probe", "replied", "advised", "conversation", "episode", "own_note", "others_note", "admins_token"), 1
)


def routes(resolver, prefix=""):
    for pattern in resolver.url_patterns:
        yield from (
            routes(pattern, prefix + str(pattern.pattern))
            if isinstance(pattern, URLResolver)
            else [prefix + str(pattern.pattern)]
        )


def test_the_table_knows_every_route_and_operation():
    requests = [row[1].format(**ANY_ID).partition("?")[0].split() for row in TABLE]
    walked = {(method, resolve(path).route) for method, path in requests}
    assert {route for _, route in walked} == set(routes(get_resolver()))
    operations = {(method.upper(), path) for path, item in schema()["paths"].items() for method in item}
    assert operations <= {(method, "/" + route.replace("<", "{").replace(">", "}")) for method, route in walked}


@pytest.mark.parametrize("role", ROLES)
def test_each_route_admits_its_roles_and_no_other(role, people, as_role, admin, dev, prod, target):
    failed = probe(admin, "dev", "/fault 502")
    replied = validate(admin, "dev")
    suggest(failed["id"], "vars.audience", "chat")
    uploads.save(admin, "mine", script("api_key"))
    for environment in (dev, prod):
        changes.open_to_scanners(admin, environment, opened=True)
    held = {name: tokens.create(admin, user, "t", 1, None, secrets_too=True) for name, user in people.items()}
    ids = failed | {"probe": failed["id"], "version": dev.revision.version_id, "admins_token": held["admin"][5:17]}
    episode = as_role("viewer").get(f"/probes/{failed['id']}/").context["story"].episode
    own, others = (episode.notes.create(author=author, text="a note") for author in (role, "someone else"))
    ids |= {"replied": replied["id"], "advised": failed["id"]}
    ids |= {"episode": episode.pk, "own_note": own.pk, "others_note": others.pk}
    browser = Client() if role == "stranger" else as_role(role)
    bearer = {"Authorization": f"Bearer {held[role]}"} if role in held else {}

    for least, request, *data in TABLE:
        (method, path), data = request.format(**ids).split(), data[0] if data else {}
        with transaction.atomic():
            if path.startswith(API) and not path.endswith("docs"):
                response = Client().generic(method, path, json.dumps(data), "application/json", headers=bearer)
            else:
                filled = {name: str(value).format(**ids) for name, value in data.items()}
                response = browser.post(path, filled) if method == "POST" else browser.get(path)
            body = response.getvalue().decode()
            transaction.set_rollback(True)
        status, to = response.status_code, response.get("Location", "")
        turned_away = status in (401, 403) or to.startswith("/accounts/login/?next=")
        assert turned_away == (ROLES.index(role) < ROLES.index(least)), f"{request}: {status}"
        assert turned_away or status < 400 or least == "stranger" or "push" in path, (
            f"{request}: {status} {body[-600:]}"
        )
        assert "with_secrets" in data or "key" in data or not any(marker in body for marker in target.markers), request


def test_a_control_that_a_role_cannot_use_says_why(as_role, dev):
    page = as_role("viewer").get(f"{DEV}/").text
    assert 'disabled title="Probing, validating and editing needs the engineer role; yours is viewer."' in page
    assert '<p class="because">Switching, archiving, exporting and pushing needs the operator role' in page
