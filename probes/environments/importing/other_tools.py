"""Finding settings in other tools' JSON and YAML: Compose, Kubernetes, Postman, or any nested settings."""

import base64
import re
from typing import Any

from probes.core.config.configfile import Pairs, scalar
from probes.core.errors import Invalid
from probes.environments.importing.found import MOST_ENTRIES, Found

_COMPOSE, _KUBERNETES, _POSTMAN = "Compose file", "Kubernetes manifest", "Postman file"
_VARIABLE_SECTIONS = ("environment", "env", "variables")
_OTHER_FILES = ("env_file", "envfrom", "encrypteddata")
_ASSIGNMENT = re.compile(r"([A-Za-z_][\w.-]*+)=(.*)", re.DOTALL)
_MOST_VALUES = 20 * MOST_ENTRIES
_DEEPEST = 50
_NAME_PARTS = 4  # of a nested value's path, how many make its name


def kind_of(document: Any) -> str:
    """Return the name of a kind of file that has its own place for variables, or nothing."""
    fields = document.fields if isinstance(document, Pairs) else {}
    if "apiversion" in fields and "kind" in fields:
        return _KUBERNETES
    services = fields.get("services")
    for _, service in services if isinstance(services, Pairs) else ():
        if isinstance(service, Pairs) and not service.fields.keys().isdisjoint(("image", "build", "environment")):
            return _COMPOSE
    if "_postman_variable_scope" in fields or ("info" in fields and "item" in fields):
        return _POSTMAN
    return ""


def read(documents: list[Any], language: str) -> Found:
    kind = next(filter(None, map(kind_of, documents)), "")
    search = _Search(Found(kind or f"{language} file"), only_variables=bool(kind))
    for document in documents:
        search.visit(document, (), 0)
    found = search.found
    if kind == _COMPOSE:  # which writes a $ as $$
        found.keys = [(name, value and value.replace("$$", "$")) for name, value in found.keys]
    found.leave_out("it is switched off in the file", search.disabled)
    found.leave_out("it is not Base64 of text, as a Secret's data must be", search.undecodable)
    found.leave_out("its values are kept elsewhere", search.elsewhere)
    if kind == _POSTMAN and any(isinstance(document, Pairs) and "item" in document.fields for document in documents):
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
        if depth > _DEEPEST:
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
                elif not (isinstance(item, Pairs) and self._take_variable(item.fields, path)):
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
