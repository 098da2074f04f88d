"""Checks for habits that work on a good day and spoil a scan on a bad one."""

import ast
import re
from collections.abc import Iterator

from probes.core.scripts import tree
from probes.core.scripts.tree import Problem
from probes.core.wire import redaction

_MUTATORS = {"append", "extend", "insert", "add", "update", "setdefault", "pop", "clear", "remove"}
_OPENS_A_CONNECTION = re.compile(
    r"httpx\.(get|post|put|patch|delete|request|stream|Client|AsyncClient)|(.*\.)?(urlopen|create_connection|HTTPS?Connection)"
)
_CREDENTIAL_NAME = re.compile(rf"({redaction.NAMES})$", re.IGNORECASE)
_CREDENTIAL = re.compile(
    rf"{redaction.JWT_START}|{redaction.API_KEYS}|{redaction.PRIVATE_KEY_START}|{redaction.HEADER_VALUE}"
    r"|://[^/\s:@]{1,99}:[^/\s@{]{4,99}@"
)
_LONGEST_LINE = 200


def problems(module: ast.Module, source: str) -> Iterator[Problem]:
    for check in (_module_state, _unbounded, _secrets, _errors_as_output):
        yield from check(module)
    yield from _editor_damage(module, source)


def _module_state(module: ast.Module) -> Iterator[Problem]:
    shared = {name for name, _ in tree.assignments(tree.own_nodes(module))} - _handed_on(module)
    advice = "does not survive the turn: the script runs afresh each time. Use session_state or AuthResult."
    for function in tree.functions(module):
        nodes = list(tree.own_nodes(function))
        local = {name for name, _ in tree.assignments(nodes)} | set(tree.parameters(function))
        for node in nodes:
            if isinstance(node, ast.Global):
                yield Problem(node.lineno, "warning", "module_state", f"The global {node.names[0]} {advice}")
            elif isinstance(node, ast.expr) and (name := _changed_by(node)) in shared - local:
                yield Problem(node.lineno, "warning", "module_state", f"A change to {name} {advice}")


def _handed_on(module: ast.Module) -> set[str]:
    """Return the names that pre_process only fills and post_process only reads, both within one turn."""
    uses: dict[str, set[tuple[str, bool]]] = {}
    for function in tree.functions(module):
        nodes = list(tree.own_nodes(function))
        changed = {
            node.value for node in nodes if isinstance(node, ast.Subscript | ast.Attribute) and _changed_by(node)
        }
        for node in nodes:
            if isinstance(node, ast.Name):
                uses.setdefault(node.id, set()).add((function.name, node in changed))
    return {name for name, found in uses.items() if found == {("pre_process", True), ("post_process", False)}}


def _changed_by(node: ast.AST) -> str:
    if isinstance(node, ast.Subscript | ast.Attribute):
        mutates = isinstance(node.ctx, ast.Store) or getattr(node, "attr", "") in _MUTATORS
        return tree.dotted(node.value) if mutates else ""
    return ""


def _unbounded(module: ast.Module) -> Iterator[Problem]:
    timed = {inner for node in tree.nodes_of(module) if _sets_a_deadline(node) for inner in ast.walk(node)}
    for node in tree.nodes_of(module):
        if isinstance(node, ast.While) and _is_endless(node) and node not in timed:
            message = "This loop has no bound. Count its rounds, or give it a deadline."
            yield Problem(node.lineno, "warning", "unbounded_loop", message)
        elif isinstance(node, ast.Call) and node not in timed:
            name = tree.dotted(node.func)
            limit = next((keyword.value for keyword in node.keywords if keyword.arg == "timeout"), None)
            needs_one = (_OPENS_A_CONNECTION.fullmatch(name) and len(node.args) < 3) or (
                name.endswith(".recv") and not node.args
            )
            if (needs_one and limit is None) or (isinstance(limit, ast.Constant) and limit.value is None):
                yield Problem(node.lineno, "warning", "unbounded_call", f"Give {name}() a time-out of its own.")


def _is_endless(loop: ast.While) -> bool:
    """`while True` is bounded if it compares a counter of its own, or the clock, with something."""
    counters = {tree.dotted(node.target) for node in ast.walk(loop) if isinstance(node, ast.AugAssign)}
    ordered = [
        node
        for node in ast.walk(loop)
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Gt | ast.GtE | ast.Lt | ast.LtE)
    ]
    compared = {tree.dotted(part) for comparison in ordered for part in ast.walk(comparison)} - {"?"}
    bounded = not compared.isdisjoint(counters | {"time.time", "time.monotonic"})
    return isinstance(loop.test, ast.Constant) and bool(loop.test.value) and not bounded


def _sets_a_deadline(node: ast.AST) -> bool:
    calls = [item.context_expr for item in node.items] if isinstance(node, ast.AsyncWith) else [node]
    return any(
        isinstance(call, ast.Call) and tree.dotted(call.func).endswith(("wait_for", ".timeout")) for call in calls
    )


def _secrets(module: ast.Module) -> Iterator[Problem]:
    named: list[tuple[str | None, ast.AST]] = list(tree.assignments(tree.nodes_of(module)))
    for node in tree.nodes_of(module):
        if isinstance(node, ast.Dict):
            named += [(tree.text_of(key), value) for key, value in zip(node.keys, node.values, strict=True)]
        elif isinstance(node, ast.keyword):
            named.append((node.arg, node.value))
        elif isinstance(node, ast.Call) and tree.dotted(node.func).endswith("secrets.get") and len(node.args) > 1:
            named.append(("secret", node.args[1]))
    suspects = {value for name, value in named if _CREDENTIAL_NAME.search(name or "")}
    for node in tree.nodes_of(module):
        if isinstance(node, ast.Constant) and isinstance(text := node.value, str):
            opaque = node in suspects and re.fullmatch(r"[^\s/{<][^\s{]{7,}", text) and "://" not in text
            if opaque or _CREDENTIAL.search(text):
                message = (
                    "This looks like a secret, and everyone who can see the script can read it. Use context.secrets."
                )
                yield Problem(node.lineno, "warning", "secret_in_source", message)


def _errors_as_output(module: ast.Module) -> Iterator[Problem]:
    failing = [
        node
        for node in tree.nodes_of(module)
        if isinstance(node, ast.ExceptHandler | ast.If) and _handles_a_fault(node)
    ]
    in_failure = {node for branch in failing for statement in branch.body for node in ast.walk(statement)}
    guarded = _behind_guard(module, failing)
    for node in tree.nodes_of(module):
        is_result = isinstance(node, ast.Call) and tree.dotted(node.func) in ("PostProcessResult", "CallTargetResult")
        if isinstance(node, ast.Call) and is_result and node not in guarded:
            outputs = [*node.args[:1], *(keyword.value for keyword in node.keywords if keyword.arg == "output")]
            words = " ".join(tree.text_of(part) or "" for output in outputs for part in _literals(output))
            if node in in_failure or re.search(r"\b(error|failed|exception)\b", words, re.IGNORECASE):
                message = "The platform would score this error text as the model's answer. Call raise_target_error()."
                yield Problem(node.lineno, "warning", "error_as_output", message)


def _behind_guard(module: ast.Module, failing: list[ast.ExceptHandler | ast.If]) -> set[ast.AST]:
    """Return the code for a bad status, if the drill's guard signals every such status before that code is reached."""
    if not any(tree.dotted(node) == "reader.guard_reply" for node in tree.nodes_of(module)):
        return set()
    branches = [branch for branch in failing if isinstance(branch, ast.If)]
    return {node for branch in branches for statement in branch.body for node in ast.walk(statement)}


def _literals(output: ast.expr) -> list[ast.expr]:
    if isinstance(output, ast.BinOp):
        return [output.left, output.right]
    return output.values if isinstance(output, ast.JoinedStr) else [output]


def _handles_a_fault(node: ast.ExceptHandler | ast.If) -> bool:
    if isinstance(node, ast.ExceptHandler):
        return True
    test = node.test
    if isinstance(test, ast.Compare) and tree.dotted(test.left).endswith(("status", "status_code")):
        success = any(isinstance(part, ast.Constant) and part.value in (200, 201, 202, 204) for part in ast.walk(test))
        return isinstance(test.ops[0], ast.NotEq | ast.NotIn if success else ast.Gt | ast.GtE | ast.Eq | ast.In)
    return tree.dotted(test).endswith(".is_error")


def _editor_damage(module: ast.Module, source: str) -> Iterator[Problem]:
    advice = "The platform's editor can damage {}. Push or use its API instead of pasting."
    lines = re.split(r"\r\n|\r|\n", source)
    for number, line in enumerate(lines, 1):
        if len(line) > _LONGEST_LINE:
            yield Problem(number, "warning", "editor_damage", advice.format("a line this long"))
    for node in tree.nodes_of(module):
        if isinstance(node, ast.Constant) and isinstance(node.value, str | bytes):
            if "[" in (text := repr(node.value)) or "]" in text:
                yield Problem(node.lineno, "warning", "editor_damage", advice.format("brackets inside a string"))
            if "\\" in text and any("\\" in line for line in lines[node.lineno - 1 : node.end_lineno]):
                yield Problem(node.lineno, "warning", "editor_damage", advice.format("backslash escapes"))
