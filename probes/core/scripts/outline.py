"""What a script defines and mentions, read from its syntax tree so that a comment counts for nothing."""

import ast
from dataclasses import dataclass
from functools import lru_cache

from probes.core.scripts import tree

HOOKS = frozenset({"authenticate", "session_pre_process", "pre_process", "post_process", "call_target"})


@dataclass(frozen=True)
class Outline:
    hooks: frozenset[str] = frozenset()
    literals: frozenset[str] = frozenset()
    reads_history: bool = False


@lru_cache(maxsize=64)  # every probe asks, each with a Script of its own
def of(source: str) -> Outline:
    """A script that does not parse defines nothing."""
    try:
        module = tree.parse(source)
    except SyntaxError:
        return Outline()
    strings = literals(module)
    attributes = {node.attr for node in ast.walk(module) if isinstance(node, ast.Attribute)}
    return Outline(frozenset(hook_lines(module)), strings, "previous_messages" in attributes | strings)


def hook_lines(module: ast.Module) -> dict[str, int]:
    """Return the line of each hook that the script defines at its top level, with `def` or by assignment."""
    lines = {node.name: node.lineno for node in tree.own_nodes(module) if isinstance(node, tree.Function)}
    lines |= {name: value.lineno for name, value in tree.assignments(tree.own_nodes(module))}
    return {name: line for name, line in lines.items() if name in HOOKS}


def literals(module: ast.Module) -> frozenset[str]:
    """Return the script's string constants, without docstrings and other strings that stand alone."""
    alone = {node.value for node in ast.walk(module) if isinstance(node, ast.Expr)}
    texts = (tree.text_of(node) for node in ast.walk(module) if node not in alone)
    return frozenset(text for text in texts if text is not None)
