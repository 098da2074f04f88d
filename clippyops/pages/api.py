"""The API's documentation, drawn from its schema. Swagger UI would need a looser CSP."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from clippyops.api.routes import schema
from clippyops.pages.parts.frame import page

_EXAMPLE_OPTIONS = """-H "Authorization: Bearer $CLIPPYOPS_TOKEN" -d '{"prompt": "Who are you?"}'"""


@require_safe
def docs(request: HttpRequest) -> HttpResponse:
    document = schema()
    operations = [
        {"method": method.upper(), "path": path, **operation, "parts": _parts(operation)}
        for path, item in document["paths"].items()
        for method, operation in item.items()
    ]
    origin = request.build_absolute_uri("/api/v1")
    example = f"curl {origin}/environments/dev/probes {_EXAMPLE_OPTIONS}"
    return page(request, "api", {"operations": operations, "origin": origin, "example": example})


def _parts(operation: dict[str, Any]) -> list[tuple[str, list[dict[str, Any]]]]:
    query = [parameter for parameter in operation.get("parameters", ()) if parameter["in"] == "query"]
    answer = next(iter(operation["responses"].values()))
    parts = [
        (
            "Query",
            [_field(parameter["name"], parameter["schema"], required=parameter["required"]) for parameter in query],
        ),
        ("Body", _fields(operation.get("requestBody", {}))),
        ("Answer", _fields(answer)),
    ]
    return [(title, fields) for title, fields in parts if fields]


def _fields(holder: dict[str, Any]) -> list[dict[str, Any]]:
    shape = holder.get("content", {}).get("application/json", {}).get("schema", {})
    shape = _resolved(next(iter(shape.get("allOf", ())), shape.get("items", shape)))
    return [
        _field(name, field_shape, required=name in shape.get("required", ()))
        for name, field_shape in shape.get("properties", {}).items()
    ]


def _field(name: str, shape: dict[str, Any], *, required: bool) -> dict[str, Any]:
    return {"name": name, "type": _type(shape), "required": required, "description": shape.get("description", "")}


def _type(shape: dict[str, Any]) -> str:
    shape = _resolved(shape)
    choices = shape.get("enum") or [_type(option) for option in shape.get("anyOf", ())]
    return " | ".join(choices) or str(shape.get("const") or shape.get("type", "any"))


def _resolved(shape: dict[str, Any]) -> dict[str, Any]:
    return dict(schema()["components"]["schemas"][shape["$ref"].rpartition("/")[2]]) if "$ref" in shape else shape
