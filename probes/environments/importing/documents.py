"""Reading JSON and YAML: the `--config` file, the platform's variables or adapter, or another tool's settings."""

import base64
from typing import Any

from probes.core.config import configfile
from probes.core.config.configfile import Pairs, scalar
from probes.core.errors import Invalid
from probes.environments.importing import other_tools, yamlfile
from probes.environments.importing.found import Found


def read(text: str) -> Found:
    return _read(configfile.parse_json(text), "JSON")


def read_yaml(text: str) -> Found:
    documents = yamlfile.parse(text)
    return _read(documents[0], "YAML") if len(documents) == 1 else other_tools.read(documents, "YAML")


def _read(document: Any, language: str) -> Found:
    if not isinstance(document, Pairs):
        if isinstance(document, list) and any(map(_is_variable, document)):
            return _variables(Found("variables list"), document)
        return other_tools.read([document], language)
    fields = document.fields
    if other_tools.kind_of(document):
        return other_tools.read([document], language)
    for name in ("variables", "adapter_variable_overrides"):
        if name in fields and not isinstance(fields[name], Pairs):
            return _variables(Found("platform adapter", script=_script(fields.get("script_b64"))), fields[name])
    if fields.keys().isdisjoint(configfile.SECTIONS):
        return other_tools.read([document], language)

    file = configfile.read(document)
    found = Found("config file", unknown=file.unknown, adapter=file.adapter)
    for setting, value in file.entries:
        if setting in configfile.CLEANERS:
            found.others.append((setting, value))
        else:
            found.keys.append((setting.partition(".")[2], value))
            if setting.startswith("secrets."):
                found.marked_secret.append(setting.partition(".")[2])
    return found


def _is_variable(item: Any) -> bool:
    """The platform's variables have a key, where other tools' have a name."""
    fields = item.fields if isinstance(item, Pairs) else {}
    return "key" in fields or ("value" in fields and "name" not in fields)


def _variables(found: Found, items: Any) -> Found:
    if not isinstance(items, list) or isinstance(items, Pairs):
        raise Invalid('The variables must be a list, such as [{"key": "scope", "value": "chat", "type": "VAR"}].')
    for number, item in enumerate(items, 1):
        fields = item.fields if isinstance(item, Pairs) else {}
        if not isinstance(key := fields.get("key"), str):
            raise Invalid(f'Item {number} of the variables has no "key".')
        if str(fields.get("type")).upper() == "SECRET":
            found.marked_secret.append(key)
        found.keys.append((key, None if fields.get("is_redacted") is True else scalar(key, fields.get("value"))))
    return found


def _script(encoded: Any) -> str | None:
    try:
        return base64.b64decode(encoded).decode() if isinstance(encoded, str) else None
    except ValueError:
        raise Invalid({"script_b64": "This is not Base64 of a UTF-8 script."}) from None
