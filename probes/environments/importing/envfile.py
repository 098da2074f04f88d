"""Reading a .env file. Nothing is expanded, so a `$` stays a `$` and no variable of the server's is read."""

import io
import re

from dotenv.parser import Binding, parse_stream

from probes.core.capture.formats import windows
from probes.core.errors import Invalid
from probes.environments.importing.found import MOST_ENTRIES, Found

_NAME = re.compile(r"[A-Za-z_][\w.-]{0,254}", re.ASCII)
_SEVERAL = re.compile(r"""[ \t]*+[^\s"'#]*+[ \t]++(export +)?[A-Za-z_]\w*+=""")
# python-dotenv takes time by the square of a run of spaces, so it is never given a long one.
_MOST_SPACES = 200
_TOO_MANY_SPACES = re.compile(rf"(?<![^\S\r\n])[^\S\r\n]{{{_MOST_SPACES + 1}}}")
_MOST_STATEMENTS = 4 * MOST_ENTRIES  # comments are statements too


def read(text: str) -> Found:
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
