"""The ways in which a script does without a key, and the value that it then uses."""

import ast
from collections.abc import Iterator, Sequence
from itertools import pairwise

from probes.core.scripts import tree

_CONVERSIONS = ("str", "int", "float")
_TIDYING_METHODS = ("strip", "lstrip", "rstrip", "lower", "upper")


def as_text(node: ast.expr | None) -> str | None:
    """Return a default as the text that would stand for it, or None if no text would behave the same."""
    try:
        value = ast.literal_eval(node) if node else False
    except (ValueError, TypeError, RecursionError):
        return None
    if value is None or isinstance(value, str):
        return value or ""
    return str(value) if type(value) in (int, float) and abs(value) < 1e18 else None


def is_blank(node: ast.expr) -> bool:
    return as_text(node) == ""


def is_caught(site: ast.expr, ancestors: Sequence[ast.AST], in_helper: bool) -> bool:
    """Whether the script carries on after a KeyError here. Outside a helper, `except Exception` reports a failure."""
    catching = {"KeyError", "LookupError"}
    if in_helper:
        catching |= {"Exception", "BaseException"}
    for child, parent in pairwise([site, *ancestors]):
        if isinstance(parent, tree.Function):
            break
        if isinstance(parent, ast.Try) and child in parent.body and (in_helper or _reads_one_mapping(parent)):
            for handler in parent.handlers:
                if catching & _names_in(handler.type or ast.Name("BaseException")):
                    return not any(_fails(statement) for statement in handler.body)
        if isinstance(parent, ast.With):
            managers = {name for item in parent.items for name in _names_in(item.context_expr)}
            if managers & {"suppress", "contextlib.suppress"} and managers & catching:
                return True
    return False


def after_or(site: ast.expr, ancestors: Sequence[ast.AST]) -> ast.expr | None:
    """Return `x` for `site or x`, and for `(site or "").strip() or x`."""
    for child, parent in pairwise([site, *ancestors]):
        if isinstance(parent, ast.BoolOp) and isinstance(parent.op, ast.Or):
            later = parent.values[parent.values.index(child) + 1 :] if isinstance(child, ast.expr) else []
            if fallback := next((value for value in later if not is_blank(value)), None):
                return fallback
        elif not (_inside(parent) or (isinstance(parent, ast.Attribute) and parent.attr in _TIDYING_METHODS)):
            break
    return None


def other_branch(site: ast.expr, ancestors: Sequence[ast.AST]) -> ast.expr | None:
    """Return `x` for `site if key in mapping else x`, either way round."""
    choice = ancestors[0]
    if isinstance(choice, ast.IfExp) and isinstance(choice.test, ast.Compare) and site is not choice.test:
        return choice.orelse if site is choice.body else choice.body
    return None


def returned_by(function: tree.Function) -> set[ast.expr]:
    """Return each expression whose value the function may return as it is, or tidied."""
    assigned = tree.assigned_in(function)
    pending = [node.value for node in tree.returns_of(function) if node.value]
    found = set()
    while pending:
        found.add(value := pending.pop())
        pending += _choices(value)
        if isinstance(value, ast.Name):
            pending += assigned.pop(value.id, [])
    return found


def fallback_of(helper: tree.Function, returned: set[ast.expr]) -> ast.expr | None:
    """Return the one parameter that a helper may return in place of the value that it reads."""
    parameters = tree.parameters(helper)
    candidates = {node.id: node for node in returned if isinstance(node, ast.Name) and node.id in parameters}
    return next(iter(candidates.values())) if len(candidates) == 1 else None


def insists_without(helper: tree.Function, parameter: str) -> bool:
    """Whether a helper fails for a missing key when it is given no default, as in `if default is None: raise`."""
    return any(
        parameter in _names_in(node.test) and any(_fails(statement) for statement in node.body)
        for node in tree.own_nodes(helper)
        if isinstance(node, ast.If)
    )


def _reads_one_mapping(block: ast.Try) -> bool:
    """A `try` that also looks into something else, such as a response, is there for that."""
    nodes = [node for statement in block.body for node in ast.walk(statement)]
    lookups = [node for node in nodes if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load)]
    return len({tree.dotted(lookup.value) for lookup in lookups}) <= 1


def _choices(value: ast.expr) -> Iterator[ast.expr]:
    if isinstance(value, ast.IfExp):
        yield from (value.body, value.orelse)
    elif isinstance(value, ast.BoolOp) and isinstance(value.op, ast.Or):
        yield from value.values
    elif inner := _inside(value):
        yield inner


def _inside(node: ast.AST) -> ast.expr | None:
    """Return `value` for `str(value)`, `value.strip()` and the like."""
    if not isinstance(node, ast.Call):
        return None
    if isinstance(node.func, ast.Attribute) and node.func.attr in _TIDYING_METHODS:
        return node.func.value
    return node.args[0] if tree.dotted(node.func) in _CONVERSIONS and node.args else None


def _fails(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        return tree.dotted(statement.value.func).startswith("raise_")
    return isinstance(statement, ast.Raise)


def _names_in(root: ast.AST) -> set[str]:
    return {tree.dotted(node) for node in ast.walk(root)}
