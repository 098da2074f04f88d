"""Whether a secret or a var has a say in where a script connects to.

Its value is followed by names, whatever the order of the statements, so a doubt counts as a yes.
"""

import ast
from collections.abc import Iterator

from probes.core.scripts import assembly, keys, tree

# The parameters and functions of httpx, websockets and the standard library that take an address.
_ADDRESSES = frozenset({"url", "base_url", "uri", "host", "netloc", "address", "proxy", "proxies", "mounts"})
_CONNECTING = frozenset(
    {"get", "post", "put", "patch", "delete", "head", "options", "request", "stream", "build_request", "Request"}
    | {"urlopen", "connect", "create_connection", "open_connection", "HTTPConnection", "HTTPSConnection"}
    | {"Proxy", "ProxyHandler", "PreProcessResult"}
)
# Those that take what is sent to it.
_CONTENTS = frozenset(
    {"headers", "additional_headers", "extra_headers", "subprotocols", "cookies", "auth", "params"}
    | {"json", "json_body", "data", "content", "body", "files"}
)
# What a hook returns in these, a later hook finds in its context.
_CARRIED = {"AuthResult": "auth", "SessionPreProcessResult": "session"}


def depend_on(source: str, name: str, section: str = "secrets") -> bool:
    try:
        module = tree.parse(assembly.without_reader(source))
    except SyntaxError:
        return True
    flow = _Flow(module)
    pending: list[ast.AST] = [*keys.uses_of(module, name, section)]
    seen = set()
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            if flow.is_address(node):
                return True
            pending += flow.after(node)
    return False


class _Flow:
    def __init__(self, module: ast.Module) -> None:
        self._module = module
        self._parents = {child: node for node in ast.walk(module) for child in ast.iter_child_nodes(node)}
        self._functions = {function.name: function for function in tree.functions(module)}

    def is_address(self, node: ast.AST) -> bool:
        if isinstance(node, ast.keyword):
            return node.arg in _ADDRESSES
        call = self._parents.get(node)
        return isinstance(call, ast.Call) and node in call.args[:2] and _last_name(call.func) in _CONNECTING

    def after(self, node: ast.AST) -> Iterator[ast.AST]:
        """Yield the nodes that get the value of `node`, or a value that is made from it."""
        parent = self._parents.get(node)
        if node is getattr(parent, "test", None):
            return
        match parent:
            case ast.Call(func=called) if node is not called:
                yield from self._passed(node, parent)
            case ast.Assign(targets=targets):
                for target in targets:
                    yield from self._stored(target)
            case ast.AugAssign() | ast.AnnAssign() | ast.NamedExpr() | ast.For() | ast.comprehension():
                yield from self._stored(parent.target)
                yield parent
            case ast.Return() if isinstance(function := self._scope(parent), tree.Function):
                yield from self._named(function.name, self._module)
            case ast.arguments():  # a default
                yield from (use for it in parent.args for use in self._named(it.arg, self._scope(parent)))
            case ast.expr() | ast.keyword():
                yield parent

    def _passed(self, argument: ast.AST, call: ast.Call) -> Iterator[ast.AST]:
        called, keyword = _last_name(call.func), argument.arg if isinstance(argument, ast.keyword) else None
        if called in _CARRIED:
            yield from self._named(_CARRIED[called], self._module)
        elif (function := self._functions.get(called)) and (names := _parameters_for(argument, call, function)):
            yield from (use for name in names for use in self._named(name, function))
        elif keyword not in _CONTENTS:
            yield call
            if isinstance(call.func, ast.Attribute) and called in ("append", "extend", "update", "setdefault"):
                yield from self._stored(call.func.value)

    def _stored(self, target: ast.expr) -> Iterator[ast.AST]:
        match target:
            case ast.Tuple(elts=parts) | ast.List(elts=parts):
                yield from (use for part in parts for use in self._stored(part))
            case ast.Subscript(value=holder) | ast.Starred(value=holder):
                yield from self._stored(holder)
            case ast.Attribute(attr=name):
                yield from self._named(name, self._module)
            case ast.Name(id=name):
                scope = self._scope(target)
                is_shared = any(isinstance(it, ast.Global | ast.Nonlocal) for it in ast.walk(scope))
                is_own = isinstance(target.ctx, ast.Store) and not is_shared
                yield from self._named(name, scope if is_own else self._module)

    def _named(self, name: str, scope: ast.AST) -> Iterator[ast.AST]:
        uses = (node for node in ast.walk(scope) if isinstance(node, ast.Name | ast.Attribute))
        return (use for use in uses if isinstance(use.ctx, ast.Load) and _last_name(use) == name)

    def _scope(self, node: ast.AST) -> ast.AST:
        while node in self._parents and not isinstance(node, tree.Function):
            node = self._parents[node]
        return node


def _parameters_for(argument: ast.AST, call: ast.Call, function: tree.Function) -> list[str]:
    """Return the parameters that may get an argument. There are none for one that is only passed on as `**rest`."""
    names = [name for name in tree.parameters(function) if name not in ("self", "cls")]
    if isinstance(argument, ast.keyword) and argument.arg:
        return [name for name in names if name == argument.arg]
    if isinstance(argument, ast.expr) and not any(isinstance(it, ast.Starred) for it in call.args):
        return names[call.args.index(argument) :][:1]
    return names


def _last_name(node: ast.expr) -> str:
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""
