"""Checking, without running it, that a script has the shape that the platform calls: hooks, returns and imports."""

import ast
import builtins
import dataclasses
import re
import sys
from collections.abc import Iterator, Set
from functools import lru_cache

from probes.core.sandbox import contract
from probes.core.scripts import assembly, habits, script, tree
from probes.core.scripts.tree import Problem

_HOOKS = {
    "authenticate": ("context", "AuthResult"),
    "session_pre_process": ("context", "SessionPreProcessResult"),
    "pre_process": ("context, inference_input", "PreProcessResult"),
    "post_process": ("context, raw_response", "PostProcessResult"),
    "call_target": ("context, inference_input", "CallTargetResult"),
}
_FIELDS = {
    result: [field.name for field in dataclasses.fields(contract.INJECTED[result])] for _, result in _HOOKS.values()
}
_NEW_IN_3_12 = re.compile(r"""^\s*(type \w|(async def|def|class) \w+\[)|\b(rf|fr?)["']""")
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


def problems(source: str) -> list[Problem]:
    return list(_problems(source))


@lru_cache(maxsize=32)  # every export, push and readiness page asks
def _problems(source: str) -> list[Problem]:
    source = assembly.for_checking(source)
    try:
        module = tree.parse(source)
    except SyntaxError as error:
        return [Problem(error.lineno or 1, "error", "syntax", _syntax_message(error))]
    checks = (_pattern, _hooks, _results, _auth, _imports, _undefined_names)
    return sorted({problem for check in checks for problem in check(module)} | {*habits.problems(module, source)})


def _syntax_message(error: SyntaxError) -> str:
    may_be_new = "f-string" in error.msg or _NEW_IN_3_12.search((error.text or "")[:1000])
    if may_be_new and sys.version_info < (3, 12):
        return f"{error.msg}. ClippyOps runs on Python 3.11 here, so syntax that is new in 3.12 fails too."
    return f"{error.msg}."


def _pattern(module: ast.Module) -> Iterator[Problem]:
    lines = script.hook_lines(module)
    halves = [name for name in ("pre_process", "post_process") if name in lines]
    if "call_target" in lines and halves:
        yield Problem(lines[halves[0]], "warning", "pattern_doubled", f"call_target wins, so {halves[0]} never runs.")
    elif "call_target" not in lines and len(halves) < 2:
        message = "Define call_target, or both pre_process and post_process."
        yield Problem(lines[halves[0]] if halves else 1, "error", "pattern_incomplete", message)


def _hooks(module: ast.Module) -> Iterator[Problem]:
    for node in tree.own_nodes(module):
        if not (isinstance(node, tree.Function) and node.name in _HOOKS):
            continue
        (parameters, result), takes = _HOOKS[node.name], node.args
        given, named = parameters.count(",") + 1, len(takes.posonlyargs + takes.args)
        fits = named - len(takes.defaults) <= given and (given <= named or takes.vararg) and all(takes.kw_defaults)
        if not (fits or node.decorator_list):
            yield Problem(node.lineno, "error", "wrong_signature", f"It must be {node.name}({parameters}).")
        if isinstance(node, ast.AsyncFunctionDef) and not node.decorator_list:
            yield Problem(
                node.lineno, "error", "wrong_signature", f"{node.name} must be a plain def. Call asyncio.run() in it."
            )
        if not node.decorator_list:
            yield from _return_problems(module, node, result)


def _results(module: ast.Module) -> Iterator[Problem]:
    for node in tree.nodes_of(module):
        if isinstance(node, ast.Call) and (fields := _FIELDS.get(name := tree.dotted(node.func))):
            for keyword in (given for given in node.keywords if given.arg and given.arg not in fields):
                yield Problem(
                    keyword.lineno, "error", "wrong_signature", f"{name} takes {', '.join(fields)}; not {keyword.arg}."
                )


def _auth(module: ast.Module) -> Iterator[Problem]:
    if "authenticate" in script.hook_lines(module):
        return
    contexts = {"context", "ctx"}
    for function in tree.functions(module):
        if function.name in _HOOKS:
            contexts.update(tree.parameters(function)[:1])
    own = (part for part in module.body if getattr(part, "name", "") != assembly.FUNCTION)
    for node in (node for part in own for node in ast.walk(part)):
        if _auth_is_read_from(node) in contexts and isinstance(node, ast.expr):
            message = "context.auth is always None, because the script defines no authenticate(context)."
            yield Problem(node.lineno, "warning", "auth_undefined", message)


def _auth_is_read_from(node: ast.AST) -> str:
    match node:
        case ast.Attribute(value=ast.Name(id=name), attr="auth", ctx=ast.Load()):
            return name
        case ast.Call(func=ast.Name(id="getattr"), args=[ast.Name(id=name), ast.Constant(value="auth"), *_]):
            return name
    return ""


def _imports(module: ast.Module) -> Iterator[Problem]:
    guards = [node for node in tree.nodes_of(module) if isinstance(node, ast.Try | ast.If) and _guards_imports(node)]
    guarded = {node for guard in guards for statement in guard.body for node in ast.walk(statement)}
    readers = [function for function in tree.functions(module) if function.name == assembly.FUNCTION]
    of_the_reader = {node for function in readers for node in ast.walk(function)}  # at the top, they could clash
    code = [
        node.lineno
        for node in module.body
        if not isinstance(node, ast.Import | ast.ImportFrom | ast.Expr | ast.Try | ast.If)
    ]
    for node in tree.nodes_of(module):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        names = [alias.name for alias in node.names]
        modules = ["." * node.level + (node.module or "")] if isinstance(node, ast.ImportFrom) else names
        if node in guarded:
            continue
        if injected := sorted(contract.INJECTED.keys() & names):
            message = f"{injected[0]} is in scope already, and cannot be imported. Remove the import."
            yield Problem(node.lineno, "error", "import_injected", message)
        elif lacking := [name for name in modules if not contract.on_platform(name)]:
            message = f"The platform has no {lacking[0]}: only the standard library, httpx and websockets."
            yield Problem(node.lineno, "error", "import_unavailable", message)
        elif code and node.lineno > code[0] and node not in of_the_reader:
            yield Problem(node.lineno, "warning", "import_below_top", "Move this import to the top of the script.")


def _guards_imports(node: ast.Try | ast.If) -> bool:
    if isinstance(node, ast.If):
        return tree.dotted(node.test).endswith("TYPE_CHECKING")
    caught = {
        tree.dotted(node) for handler in node.handlers for node in ast.walk(handler.type or ast.Name("Exception"))
    }
    return not caught.isdisjoint({"ImportError", "ModuleNotFoundError", "Exception"})


def _undefined_names(module: ast.Module) -> Iterator[Problem]:
    """Finds a name that nothing in the script defines, in any scope: most often a typo or a forgotten import."""
    defined = {*contract.INJECTED, *dir(builtins)}
    for node in tree.nodes_of(module):
        if isinstance(node, ast.alias):
            defined.add((node.asname or node.name).partition(".")[0])
        elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            defined.add(node.id)
        elif isinstance(node, ast.arg):
            defined.add(node.arg)
        else:  # functions, classes, `except … as`, and the patterns of `match`
            defined.update(getattr(node, field, "") for field in ("name", "rest"))
    if "*" in defined:
        return
    in_annotations = {inner for node in tree.nodes_of(module) for inner in _annotation_nodes(node)}
    for node in tree.nodes_of(module):
        if isinstance(node, ast.Name) and node.id not in defined and node not in in_annotations:
            yield Problem(node.lineno, "warning", "undefined_name", f"{node.id} is not defined or imported anywhere.")


def _annotation_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """An annotation may never be evaluated."""
    for field in ("annotation", "returns"):
        if annotation := getattr(node, field, None):
            yield from ast.walk(annotation)


def _return_problems(module: ast.Module, hook: tree.Function, result: str) -> Iterator[Problem]:
    """A return that is certainly wrong is an error. One that looks like text is a warning."""
    message = f"{hook.name} must return {result}(…)."
    returns, assigned = tree.returns_of(hook), tree.assigned_in(hook)
    helpers = {function.name: function for function in tree.functions(module)}
    for node in returns:
        candidates = assigned.get(node.value.id, [node.value]) if isinstance(node.value, ast.Name) else [node.value]
        if all(_is_wrong(candidate, _FIELDS.keys() - {result}) for candidate in candidates):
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
