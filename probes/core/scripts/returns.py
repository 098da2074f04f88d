"""Checks that each hook returns its result type."""

import ast
from collections.abc import Iterator, Set

from probes.core.scripts import tree
from probes.core.scripts.tree import Problem

_BARE = ast.Constant | ast.JoinedStr | ast.Dict | ast.List | ast.Tuple | ast.BinOp | ast.DictComp
_TEXT_FUNCTIONS = ("str", "repr", "format", "re.sub")
_TEXT_METHODS = {name for name in dir(str) if not name.startswith("_")} | {
    "decode",
    "dumps",
    "findtext",
    "read",
    "recv",
}
_TEXT_FIELDS = ("text", "content", "output", "prompt")


def problems(module: ast.Module, hook: tree.Function, result: str, all_results: Set[str]) -> Iterator[Problem]:
    """A return that is certainly wrong is an error. One that looks like text is a warning."""
    message = f"{hook.name} must return {result}(…)."
    returns, assigned = tree.returns_of(hook), tree.assigned_in(hook)
    helpers = {function.name: function for function in tree.functions(module)}
    for node in returns:
        candidates = assigned.get(node.value.id, [node.value]) if isinstance(node.value, ast.Name) else [node.value]
        if all(_is_wrong(candidate, all_results - {result}) for candidate in candidates):
            yield Problem(node.lineno, "error", "bare_return", message)
        elif node.value and _TextFinder(helpers).is_text(node.value, hook):
            yield Problem(node.lineno, "warning", "returns_text", f"This looks like a string, and {message}")
    signals = any(isinstance(node, ast.Raise) or tree.dotted(node) in tree.SIGNALS for node in tree.own_nodes(hook))
    if not (returns or signals):
        yield Problem(hook.lineno, "error", "bare_return", message)


def _is_wrong(value: ast.expr | None, other_results: Set[str]) -> bool:
    if isinstance(value, ast.Call):
        called = tree.dotted(value.func)
        return called in {*other_results, "str", "dict"} or called.endswith((".json", ".join", ".strip", ".dumps"))
    while isinstance(value, ast.Subscript):  # a part of a response is as bare as the whole
        if isinstance(value := value.value, ast.Call):
            return tree.dotted(value.func).endswith(".json")
    return value is None or isinstance(value, _BARE) or tree.dotted(value).endswith((".text", ".json_body", ".prompt"))


class _TextFinder:
    """Follows a returned value back through variables and the script's own functions."""

    _MOST_STEPS = 100  # also ends the search where a name or a function leads back to itself

    def __init__(self, helpers: dict[str, tree.Function]) -> None:
        self._helpers = helpers
        self._steps = 0

    def is_text(self, value: ast.expr, function: tree.Function) -> bool:
        self._steps += 1
        if self._steps > self._MOST_STEPS:
            return False
        match value:
            case ast.Constant(value=str()) | ast.JoinedStr() | ast.BinOp():
                return True
            case ast.IfExp():
                return self.is_text(value.body, function) or self.is_text(value.orelse, function)
            case ast.BoolOp():
                return any(self.is_text(operand, function) for operand in value.values)
            case ast.Await():
                return self.is_text(value.value, function)
            case ast.Attribute():
                return value.attr in _TEXT_FIELDS
            case ast.Subscript():  # a field of a response, or a slice
                return tree.text_of(value.slice) is not None or isinstance(value.slice, ast.Slice)
            case ast.Name():
                sources = tree.assigned_in(function).get(value.id)
                return bool(sources and self.is_text(max(sources, key=lambda source: source.lineno), function))
            case ast.Call():
                return self._gives_text(value, function)
        return False

    def _gives_text(self, call: ast.Call, function: tree.Function) -> bool:
        called = tree.dotted(call.func)
        if helper := self._helpers.get(called):
            return any(node.value and self.is_text(node.value, helper) for node in tree.returns_of(helper))
        if called in ("asyncio.run", "asyncio.wait_for") and call.args:
            return self.is_text(call.args[0], function)
        method = call.func.attr if isinstance(call.func, ast.Attribute) else ""
        if method == "get":
            return bool(call.args) and tree.text_of(call.args[0]) is not None
        return called in _TEXT_FUNCTIONS or method in _TEXT_METHODS
