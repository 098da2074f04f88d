"""Reading JSON: the `--config` file, and the platform's variables list or adapter object."""

import base64
from typing import Any

from probes.core.config import configfile
from probes.core.config.configfile import Pairs, scalar
from probes.core.errors import Invalid
from probes.environments.importing.found import Found


def read(text: str) -> Found:
    document = configfile.parse_json(text)
    if not isinstance(document, Pairs):
        return _variables(Found("variables list"), document)
    fields = _fields(document)
    if name := next((name for name in ("variables", "adapter_variable_overrides") if name in fields), None):
        return _variables(Found("platform adapter", script=_script(fields.get("script_b64"))), fields[name])
    if fields.keys().isdisjoint(configfile.SECTIONS):
        return Found(
            "JSON object", [(key, scalar(key, value)) for key, value in document if not isinstance(value, list)]
        )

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


def _fields(pairs: Pairs) -> dict[str, Any]:
    return {name.strip().lower(): value for name, value in pairs}


def _variables(found: Found, items: Any) -> Found:
    if not isinstance(items, list) or isinstance(items, Pairs):
        raise Invalid('The variables must be a list, such as [{"key": "scope", "value": "chat", "type": "VAR"}].')
    for number, item in enumerate(items, 1):
        fields = _fields(item) if isinstance(item, Pairs) else {}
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
