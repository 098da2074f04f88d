"""Recognising what kind of text an import is, and handing it to its reader."""

import re
import shlex

from probes.core.capture.captured import Capture
from probes.core.capture.formats import registry
from probes.core.config import configfile, limits
from probes.core.errors import Invalid
from probes.environments.importing import curl_commands, documents, envfile, yamlfile
from probes.environments.importing.found import MOST_ENTRIES, Found

_ENV_LINE = re.compile(r"^(?:export ++|set ++|\$env:)?[\w.-]++ *+=", re.MULTILINE)
_CURL_LINE = re.compile(r"^(?:\$ )?curl(?:\.exe)? ", re.MULTILINE)
_YAML_BLOCK = re.compile(r"[:-] ++[|>][+-]?[ \t]*+$", re.MULTILINE)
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
    if _starts_with_request(text):
        return _read_requests(registry.read(text))
    yaml_lines, env_lines = len(yamlfile.KEY_LINE.findall(text)), len(_ENV_LINE.findall(text))
    holds_yaml = yaml_lines > env_lines and not _starts_with_assignment(text)
    surely_yaml = holds_yaml and yaml_lines >= _FEWEST_YAML_LINES and not _CURL_LINE.search(text)
    if not surely_yaml and curl_commands.looks_like_it(text):
        return curl_commands.read(text)
    if holds_json and not surely_yaml:
        return documents.read(text)
    return documents.read_yaml(text) if holds_yaml else envfile.read(text)


def _starts_with_request(text: str) -> bool:
    """Whether the text is PowerShell or raw HTTP, and not a file of settings in which a value quotes some."""
    row = registry.format_of(text)
    if row is None or row not in (registry.POWERSHELL, registry.RAW_HTTP):
        return False
    before = text[: row.start(text)]
    return not _ENV_LINE.search(before) and not _YAML_BLOCK.search(before)


def _read_requests(capture: Capture) -> Found:
    """A request gives the settings that the curl command for it gives."""
    commands = []
    for request in capture.requests:
        words = ["curl", "--url", request.url]
        words += [f"--header={name}: {value}" for name, value in request.headers if name.lower() != "host"]
        if request.body:
            words += ["--data-raw", request.body]
        if capture.proxy:
            words += ["--proxy", capture.proxy]
        commands.append(shlex.join(words))
    found = curl_commands.read("\n".join(commands))
    found.kind = capture.format
    found.notes += capture.notes
    return found


def _starts_with_assignment(text: str) -> bool:
    """A value in a .env file can span lines, and those can look like YAML."""
    assignment, key = _ENV_LINE.search(text), yamlfile.KEY_LINE.search(text)
    return bool(assignment and key and assignment.start() < key.start())
