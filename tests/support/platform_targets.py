"""The targets of the stand-in for the platform."""

import copy
import uuid

from clippyops.demo.http import Response, as_json
from tests.support import openapi

_WHEN = "2026-01-01T00:00:00Z"
_NOT_LISTED = ("adapter_variable_overrides", "target_metadata", "target_background", "network_broker_channel_uuid")
_MASK = {"value": "**********", "is_redacted": True}


class Targets:
    def __init__(self, platform):
        self.platform = platform
        self.stored = {}
        self.surprises = {}  # as the platform's, but for targets alone
        self.validated_as = "ACTIVE"
        self.verdict = {}  # what a validation adds to the metadata

    def add(self, name, status="ACTIVE", **fields):
        key = fields.get("uuid") or str(uuid.uuid4())
        active = status == "ACTIVE"
        own = {"uuid": key, "tsg_id": "1234567890", "status": status, "active": active, "validated": active}
        self.stored[key] = {"name": name, "created_at": _WHEN, "updated_at": _WHEN, "version": 1, **own, **fields}
        return self.stored[key]

    def answer(self, request, path):
        queue = self.surprises.get(request.method)
        return (queue.pop(0) if queue else lambda usual: usual())(lambda: self._usual(request, path))

    def _usual(self, request, path):
        if (request.method, path) == ("GET", "/v1/target"):
            return self._list(request.query)
        if request.method == "POST":
            return self._save(request, {})
        target = self.stored.get(path.rpartition("/")[2])
        if target is None:
            return as_json({"detail": "Not found"}, 404)
        if request.method == "DELETE":
            del self.stored[target["uuid"]]
            return Response(204)
        if request.method == "PUT":
            return self._save(request, target)
        overrides = target.get("adapter_variable_overrides") or ()
        masked = [override | _MASK if override["type"] == "SECRET" else override for override in overrides]
        return self._checked(target | {"adapter_variable_overrides": masked}, "TargetRedactSchema")

    def _list(self, query):
        found = [
            {name: value for name, value in target.items() if name not in _NOT_LISTED}
            for target in self.stored.values()
            if query.get("search", "").lower() in target["name"].lower()
            and query.get("adapter_uuid") in (None, target.get("adapter_uuid"))
        ]
        skip, limit = int(query.get("skip", 0)), int(query.get("limit", 10))
        page = {"pagination": {"total_items": len(found)}, "data": found[skip : skip + limit]}
        return self._checked(page, "TargetListSchema")

    def _save(self, request, old):
        """The body replaces all that was stored, except that null keeps an override's value, and the credentials."""
        body = copy.deepcopy(request.json)
        if self.platform.adapters.get(body.get("adapter_uuid"), {}).get("status") != "ACTIVE":
            return as_json({"detail": "The adapter is not active"}, 400)
        if old.get("canonical_id") not in (None, body.get("canonical_id")):
            return as_json({"detail": "canonical_id cannot be changed"}, 400)
        values = {override["key"]: override["value"] for override in old.get("adapter_variable_overrides") or ()}
        for override in body.get("adapter_variable_overrides") or ():
            if override["value"] is None:
                override["value"] = values[override["key"]]
        status = self.validated_as if request.query.get("validate", "true") == "true" else "DRAFT"
        if self.verdict and status != "DRAFT":
            body["target_metadata"] = body.get("target_metadata", {}) | self.verdict
        if old.get("auth_config"):
            body.setdefault("auth_config", old["auth_config"])
        target = self.add(status=status, **body, uuid=old.get("uuid") or str(uuid.uuid4()))
        shown = {
            name: value for name, value in target.items() if name not in ("adapter_variable_overrides", "auth_config")
        }
        return self._checked(shown, "TargetResponseSchema", 200 if old else 201)

    def _checked(self, answer, schema, status=200):
        if openapi.IS_PRESENT:
            try:
                openapi.validate(answer, {"$ref": f"#/components/schemas/{schema}"})
            except Exception as violation:
                self.platform.violations.append(repr(violation))
        return as_json(answer, status)
