"""Reading a .env file. Nothing is expanded, so a `$` stays a `$` and no variable of the server's is read."""

import io
import re

from dotenv.parser import Binding, parse_stream

from probes.environments.importing.found import Found

_NAME = re.compile(r"[A-Za-z_][\w.-]{0,254}", re.ASCII)


def read(text: str) -> Found:
    found, unreadable = Found(".env file"), []
    for binding in parse_stream(io.StringIO(text, newline=None)):
        if binding.error or (binding.key and not _is_setting(binding)):
            unreadable.append(_line(binding))
        elif binding.key:
            found.keys.append((binding.key, binding.value))
    if unreadable:
        lines = ", ".join(map(str, unreadable[:20])) + " and more" * (len(unreadable) > 20)
        found.notes.append(f"Left out, since it cannot be read as KEY=value: line {lines}.")
    return found


def _is_setting(binding: Binding) -> bool:
    """A Base64 secret on a line of its own looks like a key with no value, and must not be listed as one."""
    name = binding.key or ""
    stray = binding.value in ("", "=") and len(name) > 15 and not (name.isupper() or name.islower())
    return binding.value is not None and bool(_NAME.fullmatch(name)) and not stray


def _line(binding: Binding) -> int:
    """The parser counts the blank lines before a statement as its start."""
    text = binding.original.string
    return binding.original.line + text[: len(text) - len(text.lstrip())].count("\n")
