"""Posting forms as a browser does: with an origin, and the CSRF token of a page."""

import re

from tests.support.markup import Client


def browser_of(user):
    client = Client(enforce_csrf_checks=True, headers={"Origin": "http://testserver"})
    if user:
        client.force_login(user)
    return client


def token_in(response):
    return {"csrfmiddlewaretoken": re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', response.text)[1]}


def filled(client, page, fields=None):
    return token_in(client.get(page)) | (fields or {})
