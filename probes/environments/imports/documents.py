"""Reading JSON and YAML: the `--config` file, the platform's variables or adapter, or another tool's settings."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from probes.core.config import configfile, limits
from probes.core.config.configfile import Pairs, scalar
from probes.core.errors import Invalid
from probes.environments.imports.found import MOST_ENTRIES, Found

# Reading YAML into what `configfile.parse_json` gives for JSON.
#
# Only the safe loader's parser is used. It makes no objects, so `no` and `012` stay text, and aliases can be counted
# before anything expands them.


KEY_LINE = re.compile(r"^[ \t]*+(?:- ++)?[A-Za-z_][\w.-]*+ ?:(?=\s|$)", re.MULTILINE)
_START = re.compile(r"""^[ \t]*+(?:-|["']?[\w.-]++["']? ?:(?=\s|$))""", re.MULTILINE)
_DEEPEST = 50
_ROOM = 2 * limits.IMPORT_BYTES  # in characters, with every alias written out
_NODE_SIZE = 40  # what a value counts for, besides its text
_MOST_DIRECTIVES = 100  # libyaml compares each with all before it
_NULLS = ("", "~", "null", "Null", "NULL")


def parse(text: str) -> list[Any]:
    """Return the documents. A title or a Markdown fence is passed over, and lines keep their numbers."""
    import yaml  # slow to import, and seldom needed

    if text.count("%TAG") > _MOST_DIRECTIVES:
        raise Invalid("The YAML has too many %TAG directives.")
    if start := _START.search(text):
        text = "\n" * text.count("\n", 0, start.start()) + text[start.start() :].rstrip(" ")
    text = re.sub(r"^```\s*+\Z", "", text, flags=re.MULTILINE)
    try:
        return _Builder(yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))).documents()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        message = f"This is not valid YAML: {error.problem}, at line {line}."
        if re.search("[\t\xa0]", "".join(text.split("\n")[max(line - 2, 0) : line])):
            message += " There is a tab or a non-breaking space there, or on the line before. Use plain spaces."
        raise Invalid(message) from None
    except (yaml.YAMLError, UnicodeError):
        raise Invalid("This is not valid YAML: it holds a control character.") from None


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # each one's value, size and height
        self._size = 0
        self._deepest = 0

    def documents(self) -> list[Any]:
        import yaml

        nodes = (self._node(event, 0) for event in self._events if isinstance(event, yaml.NodeEvent))
        return [document for document in nodes if document is not None]

    def _node(self, event: Any, depth: int) -> Any:
        import yaml

        if isinstance(event, yaml.AliasEvent):
            if event.anchor is None or event.anchor not in self._anchors:
                raise Invalid("The YAML has an alias with no anchor before it. Quote a value that starts with *.")
            value, size, height = self._anchors[event.anchor]
            self._count(size, depth + height)
            return value
        size_before, deepest_before, self._deepest = self._size, self._deepest, depth
        self._count(_NODE_SIZE + len(getattr(event, "value", "")), depth)
        if isinstance(event, yaml.ScalarEvent):
            # Another tool's tag, such as !Ref or !vault, stands for a value that is kept elsewhere.
            elsewhere = event.tag not in (None, "tag:yaml.org,2002:str")
            value = None if elsewhere or (not event.style and event.value in _NULLS) else event.value
        else:
            children = []
            while not isinstance(child := next(self._events), yaml.CollectionEndEvent):
                children.append(self._node(child, depth + 1))
            value = _mapping(children) if isinstance(event, yaml.MappingStartEvent) else children
        if event.anchor:
            self._anchors[event.anchor] = (value, self._size - size_before, self._deepest - depth)
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _count(self, size: int, depth: int) -> None:
        self._size += size
        self._deepest = max(self._deepest, depth)
        if depth > _DEEPEST:
            raise Invalid("The YAML is nested too deeply.")
        if self._size > _ROOM:
            raise Invalid("The YAML holds too many values, with its aliases written out. Import the part that matters.")


def _mapping(children: list[Any]) -> Pairs | None:
    """A template's {{ name }} reads as a mapping whose key is a mapping, and has no value here."""
    pairs = list(zip(children[::2], children[1::2], strict=True))
    if any(isinstance(name, list) for name, _ in pairs):
        return None
    own = Pairs((name or "", value) for name, value in pairs if name != "<<")
    merged: dict[str, Any] = {}
    for name, value in pairs:
        if name == "<<" and isinstance(value, list):
            for source in [value] if isinstance(value, Pairs) else value:
                for key, inherited in source if isinstance(source, Pairs) else ():
                    merged.setdefault(key, inherited)
    overridden = {name for name, _ in own}
    own.extend((name, value) for name, value in merged.items() if name not in overridden)
    return own


# Finding settings in other tools' JSON and YAML: Compose, Kubernetes, Postman, or any nested settings.


_COMPOSE, _KUBERNETES, _POSTMAN = "Compose file", "Kubernetes manifest", "Postman file"
_VARIABLE_SECTIONS = ("environment", "env", "variables")
_OTHER_FILES = ("env_file", "envfrom", "encrypteddata")
_ASSIGNMENT = re.compile(r"([A-Za-z_][\w.-]*+)=(.*)", re.DOTALL)
_MOST_VALUES = 20 * MOST_ENTRIES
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


def _read_other_tool(documents: list[Any], language: str) -> Found:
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


# Reading JSON and YAML: the `--config` file, the platform's variables or adapter, or another tool's settings.


def read(text: str) -> Found:
    return _read(configfile.parse_json(text), "JSON")


def read_yaml(text: str) -> Found:
    documents = parse(text)
    return _read(documents[0], "YAML") if len(documents) == 1 else _read_other_tool(documents, "YAML")


def _read(document: Any, language: str) -> Found:
    if not isinstance(document, Pairs):
        if isinstance(document, list) and any(map(_is_variable, document)):
            return _variables(Found("variables list"), document)
        return _read_other_tool([document], language)
    fields = document.fields
    if kind_of(document):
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
