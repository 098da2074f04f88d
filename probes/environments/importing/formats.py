"""Recognising what kind of text an import is, and handing it to its reader."""

import re

from probes.core.config import configfile, limits
from probes.core.errors import Invalid
from probes.environments.importing import curl_commands, documents, envfile, yamlfile
from probes.environments.importing.found import MOST_ENTRIES, Found

_ENV_LINE = re.compile(r"^(?:export ++|set ++|\$env:)?[\w.-]++ *+=", re.MULTILINE)
_CURL_LINE = re.compile(r"^(?:\$ )?curl(?:\.exe)? ", re.MULTILINE)
_MOST_LINES = 50_000
_FEWEST_YAML_LINES = 3  # fewer may be labels above a command


def read(text: str) -> Found:
    if len(text.encode("utf-8", "surrogatepass")) > limits.IMPORT_BYTES:
        raise Invalid("An import may have 1 MB at most.")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if text.count("\n") > _MOST_LINES:
        raise Invalid(f"An import may have {_MOST_LINES:,} lines at most.")
    found = _read(text)
    if len(found.keys) + len(found.others) > MOST_ENTRIES:
        raise Invalid(f"The file has more than {MOST_ENTRIES:,} keys.")
    return found


def _read(text: str) -> Found:
    """JSON and YAML may hold curl commands, as health checks for instance, and are not read as commands for that."""
    holds_json = configfile.holds_json(text)
    if holds_json and text.lstrip().startswith(("{", "[")):
        return documents.read(text)
    yaml_lines, env_lines = len(yamlfile.KEY_LINE.findall(text)), len(_ENV_LINE.findall(text))
    holds_yaml = yaml_lines > env_lines and not _starts_with_assignment(text)
    surely_yaml = holds_yaml and yaml_lines >= _FEWEST_YAML_LINES and not _CURL_LINE.search(text)
    if not surely_yaml and curl_commands.looks_like_it(text):
        return curl_commands.read(text)
    if holds_json and not surely_yaml:
        return documents.read(text)
    return documents.read_yaml(text) if holds_yaml else envfile.read(text)


def _starts_with_assignment(text: str) -> bool:
    """A value in a .env file can span lines, and those can look like YAML."""
    assignment, key = _ENV_LINE.search(text), yamlfile.KEY_LINE.search(text)
    return bool(assignment and key and assignment.start() < key.start())
