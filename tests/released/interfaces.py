"""Listing what programs and scripts rely on. A later release may add lines, and lose none."""

import hashlib
import inspect
import os
import runpy
import sys
from pathlib import Path
from unittest import mock

import click
from django.db.migrations.loader import MigrationLoader
from django.urls import is_valid_path

from clippyops.api.routes import schema
from clippyops.cli import main as command_line
from probes import public
from tests.released.rows import PACKAGES

# What a caller must give. Of these lines, a later release may lose some, and add none.
NEEDS = "needs "
# Of the other names in `probes.public`, a program only receives values.
CALLED = (
    *("Config", "Expect", "Connection", "Script", "bundled_script", "check_script"),
    *("Turn", "Ask", "TurnResources", "Launcher", "ConversationState"),
)
# The keys of these objects are the user's or the target's.
FREE_KEYS = ("headers", "request_headers", "vars", "claims", "header")
JSON_TYPES = {str: "string", int: "number", float: "number", bool: "boolean", list: "array", dict: "object"}


def routes(paths):
    return {"routes": [path for path in paths if is_valid_path(path)]}


def python():
    """Return each name of `probes.public`, with the parameters of those that a program calls."""
    sections = {name: [] for name in public.__all__}
    for name in CALLED:
        for position, parameter in enumerate(inspect.signature(getattr(public, name)).parameters.values(), 1):
            sections[name].append(parameter.name)
            if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
                sections[name].append(f"argument {position} {parameter.name}")
            if parameter.default is parameter.empty:
                sections[name].append(NEEDS + parameter.name)
    return sections


def commands(command=command_line, name="clippyops"):
    lines = []
    arguments = [parameter for parameter in command.params if isinstance(parameter, click.Argument)]
    for parameter in command.params:
        if parameter in arguments:
            spellings = [f"argument {arguments.index(parameter) + 1}"]
            lines += spellings
            if parameter.nargs == -1:
                lines.append(f"{spellings[0]} repeats")
        else:
            spellings = parameter.opts + parameter.secondary_opts
            lines += [flag if parameter.is_flag else f"{flag} VALUE" for flag in spellings]
        lines += [f"{spellings[0]} {choice}" for choice in getattr(parameter.type, "choices", ())]
        if parameter.required:
            lines.append(NEEDS + spellings[0])
    sections = {name: lines}
    for word, subcommand in getattr(command, "commands", {}).items():
        sections |= commands(subcommand, f"{name} {word}")
    return sections


def operations():
    """Return the parameters and the fields of each operation in the API's schema."""
    sections = {}
    for path, item in schema()["paths"].items():
        for method, operation in item.items():
            lines = sections[f"{method.upper()} {path}"] = []
            for parameter in operation.get("parameters", ()):
                lines += _schema_fields(parameter["schema"], f"{parameter['in']}.{parameter['name']}")
                if parameter["required"]:
                    lines.append(f"{NEEDS}{parameter['in']}.{parameter['name']}")
            for name, body in {"request": operation.get("requestBody", {}), **operation["responses"]}.items():
                if name != "default" and "content" in body:
                    (content,) = body["content"].values()
                    lines += _schema_fields(content["schema"], str(name))
    return sections


def _schema_fields(shape, path):
    if "$ref" in shape:
        shape = schema()["components"]["schemas"][shape["$ref"].rpartition("/")[2]]
    for option in shape.get("anyOf", []) + shape.get("allOf", []):
        yield from _schema_fields(option, path)
    if "enum" in shape:
        yield from (f"{path} = {value}" for value in shape["enum"])
    elif "const" in shape:
        yield f"{path} = {shape['const']}"
    elif shape.get("type") not in (None, "null"):
        yield f"{path}: {shape['type']}"
    if "items" in shape:
        yield from _schema_fields(shape["items"], f"{path}[]")
    for name, field in shape.get("properties", {}).items():
        yield from _schema_fields(field, f"{path}.{name}")
    if path.startswith("request"):
        yield from (f"{NEEDS}{path}.{name}" for name in shape.get("required", ()))


def answers(samples):
    """Return the fields that real answers had, with their types where they were not null."""
    sections = {}
    for name, values in samples.items():
        lines = {line for value in values for line in _fields(value, "")}
        typed = {line.partition(":")[0] for line in lines if ":" in line}
        sections[name] = sorted(lines - typed)
    return sections


def _fields(value, path):
    if path:
        yield path if value is None else f"{path}: {JSON_TYPES[type(value)]}"
    if isinstance(value, list):
        for item in value:
            yield from _fields(item, f"{path}[]")
    elif isinstance(value, dict) and path.rpartition(".")[2] not in FREE_KEYS:
        for name, field in value.items():
            yield from _fields(field, f"{path}.{name}")


def codes():
    return {
        "causes": sorted(public.CAUSES),
        "outcomes": [outcome.value for outcome in public.Outcome],
        "refusals": sorted(set(_refusal_codes(public.Refused))),
    }


def _refusal_codes(refusal):
    yield refusal.code
    for kind in refusal.__subclasses__():
        yield from _refusal_codes(kind)


def variables():
    """Return the environment variables that the settings really read."""
    with mock.patch.object(os.environ, "get", wraps=os.environ.get) as get:
        runpy.run_path(sys.modules["clippyops.settings"].__file__)
    names = {call.args[0] for call in get.call_args_list}
    return {"variables": sorted(name for name in names if name.startswith(("CLIPPYOPS_", "PANW_", "DATABASE_")))}


def migrations():
    lines = []
    for (app, name), migration in sorted(MigrationLoader(None).disk_migrations.items()):
        if migration.__module__.startswith(PACKAGES):
            digest = hashlib.sha256(Path(inspect.getfile(type(migration))).read_bytes()).hexdigest()
            lines.append(f"{app} {name} {digest}")
    return {"migrations": lines}


# The listings that need no database, by the names of their files.
STATIC = {listing.__name__: listing for listing in (commands, operations, codes, variables, python, migrations)}


def losses(released, present):
    """Return a sentence for each thing that a program could rely on in `released`, and cannot in `present`."""
    lost = [f"{heading} is gone" for heading in released if heading not in present]
    for heading in [heading for heading in released if heading in present]:
        offered = {*present[heading], *(line.partition(":")[0] for line in present[heading])}  # null has no type
        gone = [line for line in released[heading] if line not in offered and not line.startswith(NEEDS)]
        demanded = [line for line in present[heading] if line.startswith(NEEDS) and line not in released[heading]]
        lost += [f"{heading} has lost {line}" for line in gone] + [f"{heading} newly {line}" for line in demanded]
    return lost
