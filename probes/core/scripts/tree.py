"""Parsing a script, and the questions that several checks ask of its syntax tree."""

import ast
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

Function = ast.FunctionDef | ast.AsyncFunctionDef
SIGNALS = frozenset({"raise_rate_limited", "raise_auth_error", "raise_content_filtered", "raise_target_error"})


@dataclass(frozen=True, order=True)
class Problem:
    """An error breaks the script on the platform; a warning is a risk. No message quotes a string of the script's."""

    line: int
    level: Literal["error", "warning"]
    code: str
    message: str


def parse(source: str) -> ast.Module:
    """Raises SyntaxError for whatever keeps the script from compiling. Compiling runs none of it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(source, "adapter.py", "exec", dont_inherit=True)
            return ast.parse(source, feature_version=(3, 12))
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error) or "the script is nested too deeply") from None


@lru_cache(maxsize=1)  # each check asks in turn, and a walk is most of its time
def nodes_of(module: ast.Module) -> tuple[ast.AST, ...]:
    return tuple(ast.walk(module))


def functions(module: ast.Module) -> list[Function]:
    return [node for node in nodes_of(module) if isinstance(node, Function)]


def parameters(function: Function) -> list[str]:
    signature = function.args
    return [parameter.arg for parameter in signature.posonlyargs + signature.args + signature.kwonlyargs]


def own_nodes(root: ast.AST) -> Iterator[ast.AST]:
    """Yield the nodes under `root`, without going into the functions and classes that it defines."""
    pending = list(ast.iter_child_nodes(root))
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, Function | ast.Lambda | ast.ClassDef):
            pending.extend(ast.iter_child_nodes(node))


def assignments(nodes: Iterable[ast.AST]) -> Iterator[tuple[str, ast.expr]]:
    for node in nodes:
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.NamedExpr) and node.value is not None:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                pairs = [(target, node.value)]
                if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
                    pairs = list(zip(target.elts, node.value.elts, strict=False))
                yield from ((name.id, value) for name, value in pairs if isinstance(name, ast.Name))


def returns_of(function: Function) -> list[ast.Return]:
    return [node for node in own_nodes(function) if isinstance(node, ast.Return)]


def assigned_in(function: Function) -> dict[str, list[ast.expr]]:
    assigned = defaultdict(list)
    for name, value in assignments(own_nodes(function)):
        assigned[name].append(value)
    return assigned


def dotted(node: ast.AST) -> str:
    """Return `a.b.c` for that expression. What is not a name becomes `?`."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return ".".join([node.id if isinstance(node, ast.Name) else "?", *reversed(parts)])


def text_of(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
