"""Checking requests against Palo Alto Networks' OpenAPI files, where they lie beside the project."""

import functools
import json
import re

import jsonschema
import yaml

from tests.support.site import ROOT, need

FOLDER = ROOT.parent / "shared" / "contracts" / "openapi"
NAMES = ("management", "network-broker", "data-plane")
IS_PRESENT = all((FOLDER / f"{name}.yaml").exists() for name in NAMES)


def need_files():
    need(IS_PRESENT, f"the platform's OpenAPI files in {FOLDER}, which are not part of this project")


@functools.cache
def spec(name):
    return yaml.load((FOLDER / f"{name}.yaml").read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def validate(value, schema, name="management"):
    whole = {**schema, "components": spec(name)["components"]}
    jsonschema.Draft202012Validator(whole, format_checker=jsonschema.FormatChecker()).validate(value)


def _operation(name, path, method):
    (item,) = [
        it for key, it in spec(name)["paths"].items() if re.fullmatch(re.sub(r"{\w+}", "[0-9a-f-]{36}", key), path)
    ]
    return item[method.lower()]


def check_answer(name, path, body):
    validate(body, _operation(name, path, "GET")["responses"][200]["content"]["application/json"]["schema"], name)


def check_request(name, path, request):
    operation = _operation(name, path, request.method)
    parameters = {it["name"]: it["schema"] for it in operation.get("parameters", ()) if it["in"] == "query"}
    for key, text in request.query.items():
        validate(
            json.loads(text) if parameters[key].get("type") in ("integer", "boolean") else text, parameters[key], name
        )
    if request.body or "requestBody" in operation:
        validate(request.json, operation["requestBody"]["content"][request.headers["Content-Type"]]["schema"], name)
