"""Adding a guard to a script's source. No line of the script changes: the guard wraps its functions from below."""

import ast
import io
import re
from itertools import chain, count
from string import Template

from probes.core.scripts import tree
from probes.core.scripts.guard import code
from probes.core.scripts.guard.good_reply import GoodReply
from probes.core.scripts.script import hook_lines, outline

_EARLIER_GUARD = re.compile(
    rf"^{re.escape(code.FIRST_LINE)}\r?$.*?^{re.escape(code.LAST_LINE)}\r?$\n?", re.MULTILINE | re.DOTALL
)


def can_guard(source: str) -> bool:
    hooks = outline(source).hooks
    return "call_target" not in hooks and {"pre_process", "post_process"} <= hooks


def add(source: str, good: GoodReply) -> str:
    """Return a Pattern A script with a guard, which takes the place of any that it had."""
    source = _EARLIER_GUARD.sub("", source)
    module = tree.parse(source)
    taken = _names(module)
    guard = code.write(
        good,
        authenticates="authenticate" in hook_lines(module),
        knows_filters="raise_content_filtered" in taken,
    )
    names = {name: _free(name, taken) for name in code.FUNCTIONS}
    imports = []
    for name in (name for name in code.MODULES if f"${name}." in guard):
        if imported := _imported_as(module, name):
            names[name] = imported
        else:
            names[name] = _free(name, taken)
            imports.append(f"import {name}" if names[name] == name else f"import {name} as {names[name]}")
    guard = Template(guard).substitute(names)
    if re.search(r"^\t", source, re.MULTILINE) and not re.search(r"^ +(return|if) ", source, re.MULTILINE):
        guard = re.sub(r"^( {4})+", lambda indent: "\t" * (len(indent[0]) // 4), guard, flags=re.MULTILINE)
    line_end = "\r\n" if "\r\n" in source else "\n"
    script = _with_imports(source, module, imports, line_end).rstrip("\r\n")
    return script + ("\n\n\n" + guard).replace("\n", line_end)


def _names(module: ast.Module) -> set[str]:
    return {node.id for node in ast.walk(module) if isinstance(node, ast.Name)} | set(_bindings(module))


def _bindings(module: ast.Module) -> list[str]:
    """Return a name once for each place that gives it a value at the top level."""
    bound = [name for node in ast.walk(module) if isinstance(node, ast.Global) for name in node.names]
    for node in tree.own_nodes(module):
        if isinstance(node, tree.Function | ast.ClassDef):
            bound.append(node.name)
        elif isinstance(node, ast.alias):
            bound.append(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            bound.append(node.id)
    return bound


def _free(name: str, taken: set[str]) -> str:
    return next(option for option in chain([name], (f"{name}_{n}" for n in count(2))) if option not in taken)


def _imported_as(module: ast.Module, name: str) -> str:
    aliases = [alias for node in module.body if isinstance(node, ast.Import) for alias in node.names]
    bound = _bindings(module)
    options = [alias.asname or name for alias in aliases if alias.name == name]
    return next((option for option in options if bound.count(option) == 1), "")


def _with_imports(source: str, module: ast.Module, imports: list[str], line_end: str) -> str:
    """They go before the script's first import, or else before its first statement after the docstring."""
    if not imports:
        return source
    statements = module.body[1:] if ast.get_docstring(module) is not None else module.body
    first = next(node for node in statements if not (isinstance(node, ast.ImportFrom) and node.module == "__future__"))
    lines = io.StringIO(source, newline="").readlines()
    position = min(node.lineno for node in [first, *getattr(first, "decorator_list", [])]) - 1
    if not isinstance(first, ast.Import | ast.ImportFrom):
        imports = [*imports, "", ""]
        while position > 1 and lines[position - 1].startswith("#") and _has_gap_above(lines, position):
            position -= 1  # a comment stays with its function
    lines[position:position] = [line + line_end for line in imports]
    return "".join(lines)


def _has_gap_above(lines: list[str], position: int) -> bool:
    """Comments that run up to the first line are the file's heading."""
    above = [line for line in lines[:position] if not line.startswith("#")]
    return bool(above) and not above[-1].strip()
