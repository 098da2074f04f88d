"""Checks that a script has the shape that the platform calls: its functions, their returns, its imports."""

import ast
from collections.abc import Iterator

from probes.core.sandbox.packages import on_platform
from probes.core.scripts import tree
from probes.core.scripts.tree import Problem

_HOOKS = {
    "authenticate": ("context", "AuthResult"),
    "session_pre_process": ("context", "SessionPreProcessResult"),
    "pre_process": ("context, inference_input", "PreProcessResult"),
    "post_process": ("context, raw_response", "PostProcessResult"),
    "call_target": ("context, inference_input", "CallTargetResult"),
}
_FIELDS = {
    "AuthResult": ("ttl", "data"),
    "SessionPreProcessResult": ("session_state",),
    "PreProcessResult": ("url", "method", "headers", "json_body", "data", "params"),
    "PostProcessResult": ("output", "session_state"),
    "CallTargetResult": ("output", "session_state"),
}
_RESULTS = set(_FIELDS)
_HELPERS = {"raise_rate_limited", "raise_auth_error", "raise_content_filtered", "raise_target_error"}
INJECTED = _RESULTS | _HELPERS | {"InferenceInput", "RawResponse"}
_BARE = ast.Constant | ast.JoinedStr | ast.Dict | ast.List | ast.Tuple | ast.BinOp | ast.DictComp


def pattern(module: ast.Module) -> Iterator[Problem]:
    lines = {node.name: node.lineno for node in tree.own_nodes(module) if isinstance(node, tree.Function)}
    lines |= {name: value.lineno for name, value in tree.assignments(tree.own_nodes(module))}
    halves = [name for name in ("pre_process", "post_process") if name in lines]
    if "call_target" in lines and halves:
        yield Problem(lines[halves[0]], "warning", "pattern_doubled", f"call_target wins, so {halves[0]} never runs.")
    elif "call_target" not in lines and len(halves) < 2:
        message = "Define call_target, or both pre_process and post_process."
        yield Problem(lines[halves[0]] if halves else 1, "error", "pattern_incomplete", message)


def hooks(module: ast.Module) -> Iterator[Problem]:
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
            yield from _returns(node, result)


def results(module: ast.Module) -> Iterator[Problem]:
    for node in ast.walk(module):
        if isinstance(node, ast.Call) and (fields := _FIELDS.get(name := tree.dotted(node.func))):
            for keyword in (it for it in node.keywords if it.arg and it.arg not in fields):
                yield Problem(
                    keyword.lineno, "error", "wrong_signature", f"{name} takes {', '.join(fields)}; not {keyword.arg}."
                )


def _returns(hook: tree.Function, result: str) -> Iterator[Problem]:
    nodes, message = list(tree.own_nodes(hook)), f"{hook.name} must return {result}(…)."
    returns = [node for node in nodes if isinstance(node, ast.Return)]
    values: dict[str, list[ast.expr]] = {}
    for name, value in tree.assignments(iter(nodes)):
        values.setdefault(name, []).append(value)
    for node in returns:
        candidates = values.get(node.value.id, [node.value]) if isinstance(node.value, ast.Name) else [node.value]
        if all(_is_wrong(candidate, result) for candidate in candidates):
            yield Problem(node.lineno, "error", "bare_return", message)
    signals = any(isinstance(node, ast.Raise) or tree.dotted(node) in _HELPERS for node in nodes)
    if not (returns or signals):
        yield Problem(hook.lineno, "error", "bare_return", message)


def _is_wrong(value: ast.expr | None, result: str) -> bool:
    if isinstance(value, ast.Call):
        called = tree.dotted(value.func)
        return called in (_RESULTS - {result}) | {"str", "dict"} or called.endswith(
            (".json", ".join", ".strip", ".dumps")
        )
    while isinstance(value, ast.Subscript):  # a part of a response is as bare as the whole
        if isinstance(value := value.value, ast.Call):
            return tree.dotted(value.func).endswith(".json")
    return value is None or isinstance(value, _BARE) or tree.dotted(value).endswith((".text", ".json_body", ".prompt"))


def imports(module: ast.Module) -> Iterator[Problem]:
    guards = [it for it in ast.walk(module) if isinstance(it, ast.Try | ast.If) and _guards_imports(it)]
    guarded = {node for guard in guards for statement in guard.body for node in ast.walk(statement)}
    code = [
        it.lineno for it in module.body if not isinstance(it, ast.Import | ast.ImportFrom | ast.Expr | ast.Try | ast.If)
    ]
    for node in ast.walk(module):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        names = [alias.name for alias in node.names]
        modules = ["." * node.level + (node.module or "")] if isinstance(node, ast.ImportFrom) else names
        if node in guarded:
            continue
        if injected := sorted(INJECTED.intersection(names)):
            message = f"{injected[0]} is in scope already, and cannot be imported. Remove the import."
            yield Problem(node.lineno, "error", "import_injected", message)
        elif lacking := [name for name in modules if not on_platform(name)]:
            message = f"The platform has no {lacking[0]}: only the standard library, httpx and websockets."
            yield Problem(node.lineno, "error", "import_unavailable", message)
        elif code and node.lineno > code[0]:
            yield Problem(node.lineno, "warning", "import_below_top", "Move this import to the top of the script.")


def _guards_imports(node: ast.Try | ast.If) -> bool:
    if isinstance(node, ast.If):
        return tree.dotted(node.test).endswith("TYPE_CHECKING")
    caught = {tree.dotted(it) for handler in node.handlers for it in ast.walk(handler.type or ast.Name("Exception"))}
    return not caught.isdisjoint({"ImportError", "ModuleNotFoundError", "Exception"})
