"""Every route and API operation, for every role and for a stranger. A route that no table lists fails."""

import importlib
import json
import pkgutil
import re
from types import SimpleNamespace

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver, resolve

from clippyops.accounts import tokens
from clippyops.api.routes import schema
from probes.audit.actors import Role
from tests.routes import tables
from tests.routes.tables import API, DEV, Row

ROLES = ["stranger", *Role.values]
TABLES = [importlib.import_module(f"{tables.__name__}.{found.name}") for found in pkgutil.iter_modules(tables.__path__)]
ROWS = [Row(*row) for table in TABLES for row in table.ROWS]


def routes(resolver, prefix=""):
    for pattern in resolver.url_patterns:
        yield from (
            routes(pattern, prefix + str(pattern.pattern))
            if isinstance(pattern, URLResolver)
            else [prefix + str(pattern.pattern)]
        )


def as_form(data, ids):
    return {
        name: SimpleUploadedFile("upload", value) if isinstance(value, bytes) else str(value).format(**ids)
        for name, value in data.items()
    }


def test_the_table_knows_every_route_and_operation():
    requests = [re.sub(r"\{\w+\}", "1", row.request).partition("?")[0].split() for row in ROWS]
    walked = {(method, resolve(path).route) for method, path in requests}
    assert {route for _, route in walked} == set(routes(get_resolver()))
    operations = {(method.upper(), path) for path, item in schema()["paths"].items() for method in item}
    assert operations <= {(method, "/" + re.sub(r"<(?:int:)?(\w+)>", r"{\1}", route)) for method, route in walked}


@pytest.mark.parametrize("role", ROLES)
def test_each_route_admits_its_roles_and_no_other(role, people, as_role, admin, dev, prod, target):
    held = {name: tokens.create(admin, user, "t", 1, None, secrets_too=True) for name, user in people.items()}
    world = SimpleNamespace(admin=admin, people=people, role=role, tokens=held, dev=dev, prod=prod, as_role=as_role)
    ids = {name: value for table in TABLES for name, value in table.prepare(world).items()}
    browser = Client() if role == "stranger" else as_role(role)
    bearer = {"Authorization": f"Bearer {held[role]}"} if role in held else {}

    for least, request, data, refusal in ROWS:
        method, path = request.format(**ids).split()
        with transaction.atomic():
            if not path.startswith(API) or path.endswith("docs"):
                response = browser.post(path, as_form(data, ids)) if method == "POST" else browser.get(path)
            elif any(isinstance(value, bytes) for value in data.values()):
                response = Client().post(path, as_form(data, ids), headers=bearer)
            else:
                response = Client().generic(method, path, json.dumps(data), "application/json", headers=bearer)
            body = response.getvalue().decode()
            transaction.set_rollback(True)
        status, to = response.status_code, response.get("Location", "")
        turned_away = status in (401, 403) or to.startswith("/accounts/login/?next=")
        assert turned_away == (ROLES.index(role) < ROLES.index(least)), f"{request}: {status}"
        if refusal and not turned_away:
            assert (status, refusal.words in body) == (refusal.status, True), f"{request}: {body[-600:]}"
        else:
            assert turned_away or status < 400, f"{request}: {status} {body[-600:]}"
        assert "with_secrets" in data or "key" in data or not any(marker in body for marker in target.markers), request


def test_a_control_that_a_role_cannot_use_says_why(as_role, dev):
    page = as_role("viewer").get(f"{DEV}/").text
    assert 'disabled title="Probing, validating and editing needs the engineer role; yours is viewer."' in page
    assert '<p class="because">Switching, archiving, exporting and pushing needs the operator role' in page
