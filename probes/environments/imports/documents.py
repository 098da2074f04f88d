"""Reading JSON and YAML: the `--config` file, the platform's variables or adapter, or another tool's settings."""

import base64
import re
from typing import Any

from probes.core.config import configfile, yaml_parser
from probes.core.config.configfile import Pairs, scalar
from probes.core.errors import Invalid
from probes.environments.imports.found import MOST_ENTRIES, Found

_COMPOSE, _KUBERNETES, _POSTMAN = "Compose file", "Kubernetes manifest", "Postman file"
_VARIABLE_SECTIONS = ("environment", "env", "variables")
_OTHER_FILES = ("env_file", "envfrom", "encrypteddata")
_ASSIGNMENT = re.compile(r"([A-Za-z_][\w.-]*+)=(.*)", re.DOTALL)
_MOST_VALUES = 20 * MOST_ENTRIES
_NAME_PARTS = 4  # of a nested value's path, how many make its name


def read_json(text: str) -> Found:
    return _read(configfile.parse_json(text), "JSON")


def read_yaml(text: str) -> Found:
    documents = yaml_parser.parse(text)
    return _read(documents[0], "YAML") if len(documents) == 1 else _read_other_tool(documents, "YAML")


def _read(document: Any, language: str) -> Found:
    if not isinstance(document, Pairs):
        if isinstance(document, list) and any(map(_is_variable, document)):
            return _variables(Found("variables list"), document)
        return _read_other_tool([document], language)
    fields = _fields(document)
    if _kind_of(document):
        return _read_other_tool([document], language)
    for name in ("variables", "adapter_variable_overrides"):
        if name in fields and not isinstance(fields[name], Pairs):
            return _variables(Found("platform adapter", script=_script(fields.get("script_b64"))), fields[name])
    if fields.keys().isdisjoint(configfile.SECTIONS):
        return _read_other_tool([document], language)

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


def _fields(value: Any) -> dict[str, Any]:
    return value.fields if isinstance(value, Pairs) else {}


def _is_variable(item: Any) -> bool:
    """The platform's variables have a key, where other tools' have a name."""
    fields = _fields(item)
    return "key" in fields or ("value" in fields and "name" not in fields)


def _variables(found: Found, items: Any) -> Found:
    if not isinstance(items, list) or isinstance(items, Pairs):
        raise Invalid('The variables must be a list, such as [{"key": "scope", "value": "chat", "type": "VAR"}].')
    for number, item in enumerate(items, 1):
        fields = _fields(item)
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


# Other tools' files: Compose, Kubernetes, Postman, or any nested settings.


def _kind_of(document: Any) -> str:
    """Return the name of a kind of file that has its own place for variables, or nothing."""
    fields = _fields(document)
    if "apiversion" in fields and "kind" in fields:
        return _KUBERNETES
    services = fields.get("services")
    for _, service in services if isinstance(services, Pairs) else ():
        if not _fields(service).keys().isdisjoint(("image", "build", "environment")):
            return _COMPOSE
    if "_postman_variable_scope" in fields or ("info" in fields and "item" in fields):
        return _POSTMAN
    return ""


def _read_other_tool(documents: list[Any], language: str) -> Found:
    kind = next(filter(None, map(_kind_of, documents)), "")
    search = _Search(Found(kind or f"{language} file"), only_variables=bool(kind))
    for document in documents:
        search.visit(document, (), 0)
    found = search.found
    if kind == _COMPOSE:  # which writes a $ as $$
        found.keys = [(name, value and value.replace("$$", "$")) for name, value in found.keys]
    found.leave_out("it is switched off in the file", search.disabled)
    found.leave_out("it is not Base64 of text, as a Secret's data must be", search.undecodable)
    found.leave_out("its values are kept elsewhere", search.elsewhere)
    if kind == _POSTMAN and any("item" in _fields(document) for document in documents):
        found.notes.append("The collection's requests were left out. To import one, copy it as curl.")
    return found


class _Search:
    """With `only_variables`, the file's other fields describe a deployment, and are not settings."""

    def __init__(self, found: Found, *, only_variables: bool) -> None:
        self.found = found
        self.disabled: list[str] = []
        self.undecodable: list[str] = []
        self.elsewhere: list[str] = []
        self._only_variables = only_variables
        self._visited = 0

    def visit(self, value: Any, path: tuple[str, ...], depth: int) -> None:
        self._visited += 1
        if depth > yaml_parser.DEEPEST:
            raise Invalid("The file is nested too deeply.")
        if self._visited > _MOST_VALUES:
            raise Invalid(f"The file has more than {_MOST_VALUES:,} values.")
        in_variables = bool(path) and path[-1].lower() in _VARIABLE_SECTIONS
        if isinstance(value, Pairs):
            self._visit_object(value, path, depth, in_variables=in_variables)
        elif isinstance(value, list):
            for item in value:
                if in_variables and isinstance(item, str):
                    assignment = _ASSIGNMENT.fullmatch(item)
                    self.found.keys.append((assignment[1], assignment[2]) if assignment else (item, None))
                elif not self._take_variable(_fields(item), path):
                    self.visit(item, path if isinstance(item, list) else (*path, "[]"), depth + 1)
        elif path and not self._only_variables:
            name = ".".join(path[-_NAME_PARTS:]).replace(".[]", "[]")
            self.found.keys.append((name, scalar(name, value)))

    def _visit_object(self, pairs: Pairs, path: tuple[str, ...], depth: int, *, in_variables: bool) -> None:
        fields = pairs.fields
        if fields.get("kind") in ("Secret", "ConfigMap"):
            self._take_data(fields)
            return
        for name, value in pairs:
            if name.lower() in _OTHER_FILES:
                self.elsewhere.append(name)
            elif in_variables and not isinstance(value, list):
                self.found.keys.append((name, scalar(name, value)))
            elif not (self.found.kind == _POSTMAN and name == "item"):
                self.visit(value, (*path, name[:255]), depth + 1)

    def _take_variable(self, fields: dict[str, Any], path: tuple[str, ...]) -> bool:
        """Take a list's item if it is a name and a value."""
        name, value = fields.get("key", fields.get("name")), fields.get("value")
        if not isinstance(name, str) or isinstance(value, list) or fields.keys().isdisjoint(("value", "valuefrom")):
            return False
        if self.found.kind == _KUBERNETES and path[-1:] != ("env",):
            return False
        if fields.get("enabled") is False or fields.get("disabled") is True:
            self.disabled.append(name)
            return True
        self.found.keys.append((name, scalar(name, value)))
        if fields.get("type") == "secret":
            self.found.marked_secret.append(name)
        return True

    def _take_data(self, fields: dict[str, Any]) -> None:
        """As in Kubernetes, a Secret's stringData wins over its data."""
        plain, data = (_scalars(fields.get(section)) for section in ("stringdata", "data"))
        self.found.keys += plain
        overridden = {name for name, _ in plain}
        for name, value in data:
            if name in overridden:
                continue
            if fields["kind"] == "ConfigMap" or value is None:
                self.found.keys.append((name, value))
                continue
            try:
                self.found.keys.append((name, base64.b64decode("".join(value.split()), validate=True).decode()))
            except ValueError:
                self.undecodable.append(name)


def _scalars(section: Any) -> list[tuple[str, str | None]]:
    return [(name, scalar(name, value)) for name, value in section] if isinstance(section, Pairs) else []
