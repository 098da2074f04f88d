"""Recognising what kind of text an import is, and reading it if it is a .env file."""

import io
import re
import shlex

from dotenv.parser import Binding, parse_stream

from probes.core.capture.formats import registry, windows
from probes.core.capture.formats.captured import Capture
from probes.core.config import configfile, limits, yaml_parser
from probes.core.errors import Invalid
from probes.environments.imports import curl_commands, documents
from probes.environments.imports.found import MOST_ENTRIES, Found

_ENV_LINE = re.compile(r"^(?:export ++|set ++|\$env:)?[\w.-]++ *+=", re.MULTILINE)
_CURL_LINE = re.compile(r"^(?:\$ )?curl(?:\.exe)? ", re.MULTILINE)
_YAML_BLOCK = re.compile(r"[:-] ++[|>][+-]?[ \t]*+$", re.MULTILINE)
_MOST_LINES = 50_000
_FEWEST_YAML_LINES = 3  # fewer may be labels above a command

_NAME = re.compile(r"[A-Za-z_][\w.-]{0,254}", re.ASCII)
_SEVERAL = re.compile(r"""[ \t]*+[^\s"'#]*+[ \t]++(export +)?[A-Za-z_]\w*+=""")
# python-dotenv takes time by the square of a run of spaces, so it is never given a long one.
_MOST_SPACES = 200
_TOO_MANY_SPACES = re.compile(rf"(?<![^\S\r\n])[^\S\r\n]{{{_MOST_SPACES + 1}}}")
_MOST_STATEMENTS = 4 * MOST_ENTRIES  # comments are statements too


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
    if (row := registry.format_of(text)) in (registry.GARAK, registry.PROMPTFOO, registry.BURP) and row:
        raise Invalid(
            f"This is {row.offered_as}, which describes a chatbot's own request and not an adapter's settings. Make an "
            "adapter from it on the page that connects a chatbot, or with `clippyops adapter new NAME --from FILE`."
        )
    holds_json = configfile.holds_json(text)
    if holds_json and text.lstrip().startswith(("{", "[")):
        return documents.read_json(text)
    if _starts_with_request(text):
        return _read_requests(registry.read(text))
    yaml_lines, env_lines = len(yaml_parser.KEY_LINE.findall(text)), len(_ENV_LINE.findall(text))
    holds_yaml = yaml_lines > env_lines and not _starts_with_assignment(text)
    surely_yaml = holds_yaml and yaml_lines >= _FEWEST_YAML_LINES and not _CURL_LINE.search(text)
    if not surely_yaml and curl_commands.looks_like_it(text):
        return curl_commands.read(text)
    if holds_json and not surely_yaml:
        return documents.read_json(text)
    return documents.read_yaml(text) if holds_yaml else _read_envfile(text)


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
    assignment, key = _ENV_LINE.search(text), yaml_parser.KEY_LINE.search(text)
    return bool(assignment and key and assignment.start() < key.start())


def _read_envfile(text: str) -> Found:
    """Nothing is expanded, so a `$` stays a `$` and no variable of the server's is read."""
    found, unreadable = Found(".env file"), []
    if spaces := _TOO_MANY_SPACES.search(text):
        line = len(text[: spaces.end()].splitlines())
        raise Invalid(f"Line {line} has more than {_MOST_SPACES} spaces in a row. Remove them.")
    for number, binding in enumerate(parse_stream(io.StringIO(text, newline=None))):
        if number == _MOST_STATEMENTS:
            raise Invalid(f"The file has more than {_MOST_STATEMENTS:,} lines.")
        if binding.error or (binding.key and not _is_setting(binding)):
            if assignment := windows.assignment(binding.original.string):
                found.keys.append(assignment)
            else:
                unreadable.append(_lines(binding))
        elif binding.key:
            found.keys.append((binding.key, binding.value))
            if "\\" in binding.original.string and (binding.value or "") not in binding.original.string:
                found.notes.append(f"Backslash escapes were decoded, as python-dotenv does: line {_lines(binding)}.")
    if unreadable:
        lines = ", ".join(unreadable[:20])
        if len(unreadable) > 20:
            lines += " and more"
        found.notes.append(f"Left out, since it cannot be read as one KEY=value: line {lines}.")
    return found


def _is_setting(binding: Binding) -> bool:
    """A Base64 secret on a line of its own looks like a key with no value, and must not be listed as one."""
    name = binding.key or ""
    stray = binding.value in ("", "=") and len(name) > 15 and not (name.isupper() or name.islower())
    # A shell takes several assignments on one line; here the second would become part of the first's value.
    several = _SEVERAL.match(binding.original.string.partition("=")[2])
    return binding.value is not None and bool(_NAME.fullmatch(name)) and not (stray or several)


def _lines(binding: Binding) -> str:
    """The parser counts the blank lines before a statement as its start. An open quote swallows lines."""
    text = binding.original.string
    first = binding.original.line + text[: len(text) - len(text.lstrip())].count("\n")
    last = first + text.strip().count("\n")
    return f"{first}-{last}" if last > first else str(first)
