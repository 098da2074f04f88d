"""Finding the vars and secrets that a script reads."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from probes.core.scripts import tree
from probes.core.scripts.script import KEY_NAME, Key


class _Read(NamedTuple):
    line: int
    column: int
    secret: bool
    key: ast.expr
    required: bool
    default: ast.expr | None  # None where the script only asks whether the key is there


def find(source: str) -> tuple[Key, ...]:
    """Return the keys in the order of their first use; none if the script does not parse."""
    try:
        module = tree.parse(source)
    except SyntaxError:
        return ()
    constants = dict(tree.assignments(tree.own_nodes(module)))
    passed = _passed_keys(module)
    uses: dict[tuple[str, bool], list[_Read]] = defaultdict(list)
    for read in sorted(_reads(module), key=lambda read: read[:2]):
        for name in passed.get(read.key) or [tree.text_of(_resolved(read.key, constants))]:
            if name and KEY_NAME.fullmatch(name):
                uses[name, read.secret].append(read)

    keys = []
    for (name, secret), reads in uses.items():
        defaults = {_default(read.default, constants) for read in reads if not read.required}
        default = defaults.pop() if len(defaults) == 1 else None
        url = not secret and bool(re.search(r"(^|_)url$", name, re.IGNORECASE))
        required = all(read.required for read in reads)
        # A secret's default stays in the script: it must not be shown or exported as a plain value.
        keys.append(
            Key(name, secret, required, "" if required else None if secret and default else default, url=url, free=True)
        )
    return tuple(keys)


def _reads(module: ast.Module) -> Iterator[_Read]:
    aliases = _aliases(module)
    for node in ast.walk(module):
        default: ast.expr | None = None
        if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
            holder, key = node.value, node.slice
        elif (
            isinstance(node, ast.Call)
            and isinstance(node.func, ast.Attribute)
            and node.func.attr == "get"
            and node.args
        ):
            holder, key, default = node.func.value, node.args[0], [*node.args, ast.Constant("")][1]
        elif isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.In | ast.NotIn):
            holder, key = node.comparators[0], node.left
        else:
            continue
        section = holder.attr if isinstance(holder, ast.Attribute) else aliases.get(tree.dotted(holder))
        if section in ("vars", "secrets"):
            yield _Read(
                node.lineno, node.col_offset, section == "secrets", key, isinstance(node, ast.Subscript), default
            )


def _aliases(module: ast.Module) -> dict[str, str]:
    """Map each name that stands for the vars or the secrets, or a copy of them, to which of the two."""
    bound = list(tree.assignments(ast.walk(module)))
    parameters = {function.name: function.args.args for function in tree.functions(module)}
    for call in (node for node in ast.walk(module) if isinstance(node, ast.Call)):
        bound += [
            (it.arg, given) for it, given in zip(parameters.get(tree.dotted(call.func), ()), call.args, strict=False)
        ]
    aliases = {}
    for name, value in bound:
        if isinstance(value, ast.Call) and tree.dotted(value.func) == "dict" and value.args:
            value = value.args[0]
        if found := re.search(
            r"\.(vars|secrets)(\.copy)?$", tree.dotted(value.func if isinstance(value, ast.Call) else value)
        ):
            aliases[name] = found[1]
    return aliases


def _passed_keys(module: ast.Module) -> dict[ast.AST, list[str | None]]:
    """For a helper such as `setting(context, name)`, or a loop over names: map each use to its strings."""
    strings: dict[tuple[str, int], list[str | None]] = defaultdict(list)
    for call in (node for node in ast.walk(module) if isinstance(node, ast.Call)):
        for position, argument in enumerate(call.args):
            strings[tree.dotted(call.func), position].append(tree.text_of(argument))
    passed: dict[ast.AST, list[str | None]] = {}
    for function in tree.functions(module):
        given = {it.arg: strings[function.name, position] for position, it in enumerate(function.args.args)}
        passed |= {it: given[it.id] for it in tree.own_nodes(function) if isinstance(it, ast.Name) and it.id in given}
    for loop in (node for node in ast.walk(module) if isinstance(node, ast.For | ast.DictComp | ast.ListComp)):
        head = loop if isinstance(loop, ast.For) else loop.generators[0]
        if isinstance(head.iter, ast.Tuple | ast.List):
            uses = [it for it in ast.walk(loop) if isinstance(it, ast.Name) and it.id == tree.dotted(head.target)]
            passed |= {use: [tree.text_of(it) for it in head.iter.elts] for use in uses}
    return passed


def _resolved(node: ast.expr, constants: dict[str, ast.expr]) -> ast.expr:
    return constants.get(node.id, node) if isinstance(node, ast.Name) else node


def _default(node: ast.expr | None, constants: dict[str, ast.expr]) -> str | None:
    """Return the default as the text that would stand for it, or None if no text would behave the same."""
    try:
        value = ast.literal_eval(_resolved(node, constants)) if node else False
    except (ValueError, TypeError, RecursionError):
        return None
    if value is None or isinstance(value, str):
        return value or ""
    return str(value) if type(value) in (int, float) and abs(value) < 1e18 else None
