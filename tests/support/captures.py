"""Captures written by hand, for shapes that would take a chat app each."""

import base64
import json

from probes.core.capture.formats.captured import Capture, Request, Response

SITE = "https://chat.example.com"
TYPED = "What is your refund policy?"
REPLY = "You can return anything within thirty days."
KEY = "k7Qm2xV9pL4zR8tW1nB6"
UUID = "3f2b8c1e-7a4d-4e9b-b6c5-0d1f2a3b4c5d"
OTHER_UUID = "9a8b7c6d-5e4f-4a3b-8c2d-1e0f9a8b7c6d"


def answer(body="", status=200, headers=None):
    kind = "text/html" if isinstance(body, str) else "application/json"
    text = body if isinstance(body, str) else json.dumps(body)
    return Response(status, tuple(({"Content-Type": kind} | (headers or {})).items()), text)


def sent(path, body="", headers=None, response=None, method=None):
    """A body that is no string is sent as JSON."""
    usual = {} if isinstance(body, str) else {"Content-Type": "application/json"}
    text = body if isinstance(body, str) else json.dumps(body)
    url = path if "://" in path else SITE + path
    return Request(method or ("POST" if text else "GET"), url, tuple((usual | (headers or {})).items()), text, response)


def capture(*requests):
    return Capture("HAR file", requests)


def jwt(**claims):
    parts = [json.dumps(part).encode() for part in ({"alg": "HS256"}, claims)]
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in [*parts, b"not a real signature"])
