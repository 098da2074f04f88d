"""Checks that a script has the shape that the platform calls: its functions, their returns, its imports."""

import ast
import builtins
from collections.abc import Iterator

from probes.core.sandbox.packages import on_platform
from probes.core.scripts import outline, returns, tree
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
INJECTED = {*_FIELDS, *tree.SIGNALS, "InferenceInput", "RawResponse"}


def pattern(module: ast.Module) -> Iterator[Problem]:
    lines = outline.hook_lines(module)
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
            yield from returns.problems(module, node, result, _FIELDS.keys())


def results(module: ast.Module) -> Iterator[Problem]:
    for node in ast.walk(module):
        if isinstance(node, ast.Call) and (fields := _FIELDS.get(name := tree.dotted(node.func))):
            for keyword in (given for given in node.keywords if given.arg and given.arg not in fields):
                yield Problem(
                    keyword.lineno, "error", "wrong_signature", f"{name} takes {', '.join(fields)}; not {keyword.arg}."
                )


def auth(module: ast.Module) -> Iterator[Problem]:
    if "authenticate" in outline.hook_lines(module):
        return
    contexts = {"context", "ctx"}
    for function in tree.functions(module):
        if function.name in _HOOKS:
            contexts.update(tree.parameters(function)[:1])
    for node in ast.walk(module):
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


def imports(module: ast.Module) -> Iterator[Problem]:
    guards = [node for node in ast.walk(module) if isinstance(node, ast.Try | ast.If) and _guards_imports(node)]
    guarded = {node for guard in guards for statement in guard.body for node in ast.walk(statement)}
    code = [
        node.lineno
        for node in module.body
        if not isinstance(node, ast.Import | ast.ImportFrom | ast.Expr | ast.Try | ast.If)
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
    caught = {
        tree.dotted(node) for handler in node.handlers for node in ast.walk(handler.type or ast.Name("Exception"))
    }
    return not caught.isdisjoint({"ImportError", "ModuleNotFoundError", "Exception"})


def undefined_names(module: ast.Module) -> Iterator[Problem]:
    """Finds a name that nothing in the script defines, in any scope: most often a typo or a forgotten import."""
    defined = {*INJECTED, *dir(builtins)}
    for node in ast.walk(module):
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
    in_annotations = {inner for node in ast.walk(module) for inner in _annotation_nodes(node)}
    for node in ast.walk(module):
        if isinstance(node, ast.Name) and node.id not in defined and node not in in_annotations:
            yield Problem(node.lineno, "warning", "undefined_name", f"{node.id} is not defined or imported anywhere.")


def _annotation_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """An annotation may never be evaluated."""
    for field in ("annotation", "returns"):
        if annotation := getattr(node, field, None):
            yield from ast.walk(annotation)
