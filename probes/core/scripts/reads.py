"""Each place where a script reads a var or a secret, followed out through its helpers to where the key is named."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from probes.core.scripts import defaults, tree

SECTIONS = ("vars", "secrets")
_BLANK = ast.Constant("")
_MOST_STEPS = 20_000  # helpers that call each other can multiply the ways to one read


@dataclass(frozen=True)
class Read:
    site: ast.expr  # the read itself, or the call of the helper that makes it
    holder: ast.expr  # what is read from
    key: ast.expr
    required: bool
    default: ast.expr | None  # None where it is not known what the script does without the key
    gives_value: bool = True  # the site's value is the key's value


class Reads:
    def __init__(self, module: ast.Module) -> None:
        self._module = module
        self._parents = {child: node for node in ast.walk(module) for child in ast.iter_child_nodes(node)}
        self._constants = dict(tree.assignments(tree.own_nodes(module)))
        self._returned = {function: defaults.returned_by(function) for function in tree.functions(module)}
        self._calls: dict[str, list[ast.Call]] = defaultdict(list)
        for node in ast.walk(module):
            if isinstance(node, ast.Call):
                self._calls[tree.dotted(node.func).rpartition(".")[2]].append(node)
        self._aliases = {
            name: section
            for name, value in tree.assignments(ast.walk(module))
            if (section := _section_named(_mapping_of(value)))
        }

    def all(self) -> list[Read]:
        """Return the reads of vars and secrets, in the script's order."""
        pending = [read for read in self._direct() if self._may_be_of_a_key(read)]
        seen, found = set[Read](), []
        while pending and len(seen) < _MOST_STEPS:
            if (read := pending.pop()) in seen:
                continue
            seen.add(read)
            read = self._with_surroundings(read)
            if further := self._for_each_looped_key(read) or self._for_each_call(read):
                pending += filter(self._may_be_of_a_key, reversed(further))
            elif self.section(read.holder):
                found.append(read)
        return sorted(found, key=lambda read: (read.site.lineno, read.site.col_offset))

    def section(self, holder: ast.expr) -> str:
        """Return which of the vars and the secrets an expression stands for, if either."""
        mapping = _mapping_of(holder)
        return _section_named(mapping) or self._aliases.get(tree.dotted(mapping), "")

    def used_whole(self, section: str) -> bool:
        """Whether the script unpacks the section, goes through it, or fills a template from it."""
        for node, parent in self._parents.items():
            if isinstance(node, ast.expr) and self.section(node) == section:
                unpacked = isinstance(parent, ast.Dict) or (isinstance(parent, ast.keyword) and parent.arg is None)
                called = tree.dotted(parent.func if isinstance(parent, ast.Call) else parent)
                looped = isinstance(parent, ast.For | ast.comprehension)
                if unpacked or looped or called.endswith((".items", ".keys", ".format_map", "substitute")):
                    return True
        return False

    def resolved(self, node: ast.expr) -> ast.expr:
        return self._constants.get(node.id, node) if isinstance(node, ast.Name) else node

    def _direct(self) -> Iterator[Read]:
        fetches, tests = [], []
        for node in ast.walk(self._module):
            match node:
                case ast.Subscript(value=holder, slice=key, ctx=ast.Load()):
                    fetches.append(Read(node, holder, key, True, None))
                case ast.Call(func=ast.Attribute(value=holder, attr="get"), args=[key, *rest]):
                    fetches.append(Read(node, holder, key, False, rest[0] if rest else _BLANK))
                case ast.Compare(left=key, ops=[ast.In() | ast.NotIn()], comparators=[holder]):
                    tests.append(Read(node, holder, key, False, None, gives_value=False))
        tested = {self._subject(read) for read in tests}
        fetched = {self._subject(read) for read in fetches}
        for read in fetches:
            yield replace(read, required=False, default=None) if self._subject(read) in tested else read
        yield from (read for read in tests if self._subject(read) not in fetched)

    def _may_be_of_a_key(self, read: Read) -> bool:
        return bool(self.section(read.holder)) or self._is_parameter(_mapping_of(read.holder), read.site)

    def _subject(self, read: Read) -> tuple[object, ...]:
        """What an `in` test and the read that it guards have in common."""
        key = tree.text_of(read.key) or tree.dotted(read.key)
        return self._function_of(read.site), tree.dotted(read.holder), key

    def _with_surroundings(self, read: Read) -> Read:
        ancestors = list(self._ancestors(read.site))
        if read.required and defaults.is_caught(read.site, ancestors, self._is_parameter(read.key, read.site)):
            return replace(read, required=False)
        if read.required or not read.gives_value:
            return read
        if read.default is None:
            return replace(read, default=defaults.other_branch(read.site, ancestors))
        if defaults.is_blank(self.resolved(read.default)):
            fallback = defaults.after_or(read.site, ancestors)
            if fallback and (self._is_parameter(fallback, read.site) or defaults.as_text(self.resolved(fallback))):
                return replace(read, default=fallback)
        return read

    def _for_each_looped_key(self, read: Read) -> list[Read]:
        if not isinstance(read.key, ast.Name):
            return []
        for ancestor in self._ancestors(read.site):
            for loop in [ancestor] if isinstance(ancestor, ast.For) else getattr(ancestor, "generators", []):
                names = self.resolved(loop.iter)
                if tree.dotted(loop.target) == read.key.id and isinstance(names, ast.Tuple | ast.List | ast.Set):
                    return [replace(read, key=name) for name in names.elts]
        return []

    def _for_each_call(self, read: Read) -> list[Read]:
        """Return the read as each call of its helper makes it; nothing if it does not depend on the call."""
        helper, holder = self._function_of(read.site), _mapping_of(read.holder)
        if not (helper and any(self._is_parameter(part, read.site) for part in (holder, read.key, read.default))):
            return []
        returned = self._returned[helper]
        gives_value = read.gives_value and read.site in returned
        fallback = defaults.fallback_of(helper, returned) if gives_value else None
        made = []
        for call in self._calls[helper.name]:
            given = _arguments(helper, call)
            required, default = read.required, read.default
            if fallback and (default is None or defaults.is_blank(default)):
                default = fallback
            if isinstance(default, ast.Name) and default.id in given:
                value = self.resolved(given[default.id])
                if defaults.as_text(value):
                    required = False
                elif given[default.id] not in ast.walk(call) and defaults.insists_without(helper, default.id):
                    required = True
            made.append(
                Read(
                    call,
                    _substituted(holder, given),
                    _substituted(read.key, given),
                    required,
                    _substituted(default, given) if default else None,
                    gives_value,
                )
            )
        return made

    def _is_parameter(self, node: ast.expr | None, site: ast.expr) -> bool:
        function = self._function_of(site) if isinstance(node, ast.Name) else None
        return bool(function and node and tree.dotted(node) in tree.parameters(function))

    def _function_of(self, node: ast.AST) -> tree.Function | None:
        return next((ancestor for ancestor in self._ancestors(node) if isinstance(ancestor, tree.Function)), None)

    def _ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self._parents:
            node = self._parents[node]
            yield node


def _mapping_of(node: ast.expr) -> ast.expr:
    """Return the mapping itself, from `dict(mapping)`, `mapping.copy()` or `mapping or {}`."""
    if isinstance(node, ast.BoolOp):
        return _mapping_of(node.values[0])
    if isinstance(node, ast.Call) and tree.dotted(node.func) == "dict" and node.args:
        return _mapping_of(node.args[0])
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "copy":
        return node.func.value
    return node


def _section_named(node: ast.expr) -> str:
    name = node.attr if isinstance(node, ast.Attribute) else None
    if isinstance(node, ast.Call) and tree.dotted(node.func) == "getattr" and len(node.args) > 1:
        name = tree.text_of(node.args[1])
    return name if name in SECTIONS else ""


def _arguments(function: tree.Function, call: ast.Call) -> dict[str, ast.expr]:
    """Map each parameter to what the call gives it, or else to its default."""
    signature = function.args
    positional = [parameter.arg for parameter in signature.posonlyargs + signature.args]
    given = dict(zip(reversed(positional), reversed(signature.defaults), strict=False))
    for parameter, default in zip(signature.kwonlyargs, signature.kw_defaults, strict=True):
        if default:
            given[parameter.arg] = default
    if positional[:1] in (["self"], ["cls"]):
        positional = positional[1:]
    given.update(zip(positional, call.args, strict=False))
    return given | {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}


def _substituted(node: ast.expr, given: dict[str, ast.expr]) -> ast.expr:
    return given.get(node.id, node) if isinstance(node, ast.Name) else node
