"""A stand-in for the platform, with the quirks that its users report."""

import base64
import os
import uuid

from clippyops.demo.http import Server, as_json
from tests.support import openapi
from tests.support.platform_scans import Scans
from tests.support.platform_targets import Targets

ACCOUNT = ["pusher@tsg.example.com", "platform-secret-5511aa", "1234567890"]
ONLINE, OFFLINE = "11111111-1111-4111-8111-111111111111", "22222222-2222-4222-8222-222222222222"
TRACEBACK = """Traceback (most recent call last):
  File "adapter.py", line 31, in authenticate
httpx.ConnectError: no route to host
"""
_SERVICES = {"/adapters": "management", "/channels": "network-broker", "/scans": "data-plane"}


class Platform:
    def __init__(self):
        if os.environ.get("CI"):  # elsewhere it also works without the files, and then checks no request against them
            openapi.need_files()
        self.server = Server(self.answer)
        self.adapters, self.tokens, self.requests, self.violations = {}, [], [], []
        self.scans = Scans(self.violations)
        self.targets = Targets(self)
        self.surprises = {}  # by method: functions of the usual answer's maker, used once each
        self.validation_passes = True
        self.failure = {"traceback": TRACEBACK}
        others = [{"uuid": str(uuid.uuid4()), "name": f"other-{number}", "status": "DRAFT"} for number in range(120)]
        self.channels = [*others, {"uuid": ONLINE, "name": "lab", "status": "ONLINE"}]
        self.channels.append({"uuid": OFFLINE, "name": "basement", "status": "OFFLINE"})
        self.urls = {name: f"{self.server.url}/{name.lower()}" for name in ("TOKEN", "ADAPTERS", "CHANNELS", "SCANS")}

    def __enter__(self):
        self.server.start()
        return self

    def __exit__(self, *_):
        self.server.stop()
        assert self.violations == []

    @property
    def env(self):
        names = ("PANW_MGMT_CLIENT_ID", "PANW_MGMT_CLIENT_SECRET", "PANW_MGMT_TSG_ID")
        return self.addresses | dict(zip(names, ACCOUNT, strict=True))

    @property
    def addresses(self):
        return {f"CLIPPYOPS_PLATFORM_{name}_URL": url for name, url in self.urls.items()}

    @property
    def ours(self):
        (adapter,) = [it for it in self.adapters.values() if it["name"] == "clippyops-dev"]
        return adapter

    def answer(self, request):
        if request.path == "/token":
            return self._token(request)
        self.requests.append(request)
        service = next(service for service in _SERVICES if request.path.startswith(service))
        path = request.path.removeprefix(service)
        if openapi.IS_PRESENT:
            try:
                openapi.check_request(_SERVICES[service], path, request)
            except Exception as violation:
                self.violations.append(repr(violation))
        if request.bearer not in self.tokens:
            return as_json({"message": "expired"}, 401)
        if path.startswith("/v1/target"):
            return self.targets.answer(request, path)
        queue = self.surprises.get(request.method)
        return (queue.pop(0) if queue else lambda usual: usual())(lambda: self._usual(request, path))

    def _token(self, request):
        if request.headers["Authorization"] != "Basic " + base64.b64encode(":".join(ACCOUNT[:2]).encode()).decode():
            return as_json({"error": "invalid_client", "error_description": "Client authentication failed"}, 401)
        if request.form != {"grant_type": "client_credentials", "scope": f"tsg_id:{ACCOUNT[2]}"}:
            return as_json({"error_description": "Error running access token modification plugin"}, 400)
        self.tokens.append(uuid.uuid4().hex)
        return as_json({"access_token": self.tokens[-1], "expires_in": 899})

    def _usual(self, request, path):
        if request.path.startswith("/scans/"):
            return self.scans.answer(request, path)
        if path == "/v1/channels":
            return self._page(request, self.channels)
        if path == "/v1/adapters/validate":
            answer = {"validated": True} if self.validation_passes else {"validated": False, **self.failure}
            return self._checked(answer, "CustomTargetAdapterValidateResponseSchema")
        if (request.method, path) == ("GET", "/v1/adapters"):
            found = [it for it in self.adapters.values() if request.query.get("search", "") in it["name"]]
            return self._page(request, [{name: it[name] for name in ("uuid", "name", "status")} for it in found])
        key = str(uuid.uuid4()) if request.method == "POST" else path.rpartition("/")[2]
        if request.method != "POST" and key not in self.adapters:
            return as_json({"detail": "Not found"}, 404)
        if request.method != "GET":
            active = request.query.get("validate", "true") == "true"
            if active and request.json.get("network_broker_channel_uuid") != ONLINE:
                return as_json({"detail": "adapter execution error"}, 400)
            count = self.adapters.get(key, {}).get("target_count", 0)
            status = "ACTIVE" if active and self.validation_passes else "DRAFT"
            stored = {name: value for name, value in request.json.items() if name != "prompt"}
            self.adapters[key] = stored | {
                "uuid": key,
                "tsg_id": ACCOUNT[2],
                "status": status,
                "target_count": count,
            }
        adapter = self.adapters[key]
        hidden = {"value": "**********", "is_redacted": True}
        variables = [it | hidden if it["type"] == "SECRET" else it for it in adapter.get("variables", ())]
        return as_json(adapter | {"variables": variables}, 201 if request.method == "POST" else 200)

    def _checked(self, answer, schema):
        if openapi.IS_PRESENT:
            openapi.validate(answer, {"$ref": f"#/components/schemas/{schema}"})
        return as_json(answer)

    def _page(self, request, items):
        skip, limit = int(request.query.get("skip", 0)), int(request.query.get("limit", 10))
        return as_json({"pagination": {"total_items": len(items)}, "data": items[skip : skip + limit]})
