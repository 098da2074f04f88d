"""Joining a script's hooks and the reader into one file, and telling the two apart again."""

import re
import textwrap
from collections import defaultdict
from functools import cache
from pathlib import Path

from probes.core import reader
from probes.core.reader.dialects import DIALECTS
from probes.core.text import unified_diff

VERSION = 1  # raised for a release in which the reader has changed
FUNCTION = "clippyops_reader"
_FOLDER = Path(reader.__file__).parent
_MODULES = (
    *("values", "masks", "frames", "reading", "general", "agents", "place", "faults", "response", "output"),
    *("messages", "polls", "guard"),
)
_EXTRAS = ("place", "messages", "polls", "guard")  # a script holds these only if it uses them
_GENERAL = {*_MODULES} - {*_EXTRAS, "agents"}
_WITHOUT_PLACE = "Place, Reply = None, dict  # this script's REPLY leaves it to the dialect where the text is"
_MODULE_OF = {name: getattr(reader, name).__module__.rpartition(".")[2] for name in reader.__all__}
_HEADING = "# ---- ClippyOps reader, version {}: {} ----"
_LAST_LINE = f"reader = {FUNCTION}()"
_READER = re.compile(
    rf"^{_HEADING.format('[0-9]+', '[a-z, ]+')}\r?$.*?^{re.escape(_LAST_LINE)}\r?$\n?", re.MULTILINE | re.DOTALL
)
_DIALECT = re.compile(r'^\s+DIALECTS = \{"(\w+)"', re.MULTILINE)
_HUNK = re.compile(r"^@@ -(\d+)(\S*) \+(\d+)", re.MULTILINE)
_DOCSTRING = re.compile(r'"""(.*?)"""\n', re.DOTALL)
_IMPORT = re.compile(r"^(?:import (\S+)|from (\S+) import (\([^)]*\)|.*))\n", re.MULTILINE)
_IMPORT_OF_READER = re.compile(r"\n?^from probes\.core import reader\n", re.MULTILINE)


def with_reader(hooks: str, dialect: str = "") -> str:
    """A module of ours imports the reader so that its types are checked. In a script, the reader follows it."""
    return _IMPORT_OF_READER.sub("", hooks).rstrip() + "\n\n\n" + reader_source(dialect, extras_for(hooks))


def extras_for(code: str) -> tuple[str, ...]:
    used = {_MODULE_OF.get(name) for name in re.findall(r"\breader\.(\w+)", code)}
    if "polls" in used or re.search("""["']text["']:""", code):
        used.add("place")
    return tuple(name for name in _EXTRAS if name in used)


def parts(source: str) -> tuple[str, str, str]:
    """Return what stands before the reader, the reader, and what stands after it."""
    found = _READER.search(source)
    return (source[: found.start()], found[0], source[found.end() :]) if found else (source, "", "")


def without_reader(source: str) -> str:
    before, _, after = parts(source)
    return before + after


def reader_lines(source: str) -> range:
    """Return the numbers of the reader's lines."""
    before, found, _ = parts(source)
    first = before.count("\n") + 1
    return range(first, first + (found.rstrip().count("\n") + 1 if found else 0))


def dialect_in(source: str) -> str:
    found = _DIALECT.search(parts(source)[1])
    return found[1] if found and found[1] in DIALECTS else ""


def is_todays_reader(source: str) -> bool:
    """Whether the script's reader is this release's, unedited. Only then is there no need to read it."""
    found = parts(source)[1].replace("\r\n", "\n")
    extras = tuple(name for name in _EXTRAS if name in found.partition("\n")[0])
    return found.rstrip() == reader_source(dialect_in(source), extras).rstrip()


def folded(source: str) -> str:
    """Return the script for people to read: today's reader is one line, and any other stays whole."""
    before, found, after = parts(source)
    if not is_todays_reader(source):
        return source
    kind = DIALECTS.get(dialect_in(source))
    holding = f", with the dialect {kind.title}" if kind else ""
    return f"{before}# ClippyOps reader, version {VERSION}{holding}: {found.count(chr(10)):,} lines, not shown\n{after}"


def for_checking(source: str) -> str:
    """Return the script with only a name in place of today's reader. Lines keep their numbers."""
    before, found, after = parts(source)
    return f"{before}reader = None" + "\n" * found.count("\n") + after if is_todays_reader(source) else source


def diff(old: str, new: str, old_name: str, new_name: str) -> str:
    """Readers are left out, unless the new script has one that needs reading. Lines keep their numbers."""
    if parts(new)[1] and not is_todays_reader(new):
        return unified_diff(old, new, old_name, new_name)
    before, replaced, after = parts(old)
    other = f"{before}# A reader that is edited or from another release, not shown\n{after}"
    shown = other if replaced and not is_todays_reader(old) else folded(old)
    return _HUNK.sub(
        lambda hunk: f"@@ -{_unfolded(int(hunk[1]), old)}{hunk[2]} +{_unfolded(int(hunk[3]), new)}",
        unified_diff(shown, folded(new), old_name, new_name),
    )


def _unfolded(line: int, source: str) -> int:
    hidden = reader_lines(source)
    return line + len(hidden) - 1 if hidden and line > hidden.start else line


@cache
def reader_source(dialect: str, extras: tuple[str, ...] = _EXTRAS) -> str:
    """The reader's modules, inside one function so that their names cannot clash with the script's own."""
    kind = DIALECTS.get(dialect)
    own = [_text_of(f"dialects/{kind.__module__.rpartition('.')[2]}")] if kind else []
    used = {*_GENERAL, *extras, *re.findall(r"reader\.(\w+) import", "".join(own))}
    held = [name for name in _MODULES if name in used]
    modules = [*map(_text_of, held), *own]
    surface = "".join(f"    {name}={name},\n" for name, module in _MODULE_OF.items() if module in held)
    sections = [
        _imports(["import sys\nimport types\n", *modules]),
        "sys.modules.setdefault(__name__, types.ModuleType(__name__))  # dataclasses look the script up there",
        *([] if "place" in held else [_WITHOUT_PLACE]),
        *map(_without_imports, modules),
        f'DIALECTS = {{"{dialect}": {kind.__name__}}}' if kind else "DIALECTS = {}",
        f"return types.SimpleNamespace(\n{surface})",
    ]
    body = textwrap.indent("\n\n".join(sections).replace("\n\n\n", "\n\n"), "    ")
    heading = _HEADING.format(VERSION, ", ".join(["general rules", *extras]))
    return f"{heading}\ndef {FUNCTION}():\n{body}\n\n\n{_LAST_LINE}\n"


def _text_of(module: str) -> str:
    return (_FOLDER / f"{module}.py").read_text(encoding="utf-8")


def _imports(modules: list[str]) -> str:
    whole, names = set(), defaultdict(set)
    for module, package, listed in _IMPORT.findall("".join(modules)):
        if module:
            whole.add(f"import {module}")
        elif not package.startswith("probes."):
            names[package].update(re.findall(r"\w+", listed))
    return "\n".join([*sorted(whole), *(f"from {it} import {', '.join(sorted(names[it]))}" for it in sorted(names))])


def _without_imports(module: str) -> str:
    """Its docstring becomes a comment."""
    _, docstring, code = _DOCSTRING.split(module, maxsplit=1)
    comment = "\n".join(f"# {line}".rstrip() for line in docstring.strip().split("\n"))
    return f"{comment}\n\n{_IMPORT.sub('', code).strip()}"
