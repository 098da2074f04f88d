"""Finding the vars and secrets that a script reads, through its helpers, and their defaults."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from probes.core.scripts import assembly, script, tree
from probes.core.scripts.script import KEY_NAME, READER_KEYS, URL_READER, Key

_SECTIONS = ("vars", "secrets")
_BLANK = ast.Constant("")
_MOST_STEPS = 20_000  # helpers that call each other can multiply the ways to one read
_CONVERSIONS = ("str", "int", "float")
_TIDYING_METHODS = ("strip", "lstrip", "rstrip", "lower", "upper")


def find(source: str) -> tuple[Key, ...]:
    """Return the keys in the order of their first use; none if the script does not parse."""
    try:
        reads = _Reads(tree.parse(assembly.without_reader(source)))
    except SyntaxError:
        return ()
    # For each key, the default at each place where the script can do without it.
    fallbacks: dict[tuple[str, bool], set[str | None]] = defaultdict(set)
    for read in reads.all():
        name = tree.text_of(reads.resolved(read.key))
        if name and KEY_NAME.fullmatch(name):
            texts = fallbacks[name, reads.section(read.holder) == "secrets"]
            if not read.required:
                texts.add(_as_text(reads.resolved(read.default)) if read.default else None)
    own = [_key(name, secret, texts) for (name, secret), texts in fallbacks.items()]
    return (*own, *(key for key in _reader_keys(source) if (key.name, False) not in fallbacks))


def never_read(source: str, candidates: Iterable[Key]) -> list[Key]:
    """Return those of `candidates` that the script does not read.

    Where it works out keys' names as it runs, it may read any key that one of its strings names.
    """
    try:
        reads = _Reads(tree.parse(assembly.without_reader(source)))
    except SyntaxError:
        return list(candidates)
    named = {(reads.section(read.holder), tree.text_of(reads.resolved(read.key))) for read in reads.all()}
    words = {word for text in script.outline(source).literals for word in KEY_NAME.findall(text)}

    def may_be_read(key: Key) -> bool:
        section = "secrets" if key.secret else "vars"
        if (section, key.name) in named or any(key.setting == own.setting for own in _reader_keys(source)):
            return True
        return key.name in words and ((section, None) in named or bool(reads.used_whole(section)))

    return [key for key in candidates if not may_be_read(key)]


def uses_of(module: ast.Module, name: str, section: str) -> list[ast.expr]:
    """Return each expression that may give the key's value, which includes any use of its section as a whole."""
    reads = _Reads(module)
    of_section = (read for read in reads.all() if reads.section(read.holder) == section)
    named = [read.site for read in of_section if tree.text_of(reads.resolved(read.key)) in (name, None)]
    return named + reads.used_whole(section)


def _reader_keys(source: str) -> tuple[Key, ...]:
    return READER_KEYS if script.outline(source).has_reader else ()


def _key(name: str, secret: bool, fallbacks: set[str | None]) -> Key:
    url = not secret and bool(re.search(r"(^|_)url$", name, re.IGNORECASE))
    if not fallbacks:
        return Key(name, secret, required=True, url=url, free=True)
    default = next(iter(fallbacks)) if len(fallbacks) == 1 else None
    if secret and default:
        default = None  # it stays in the script: it must not be shown or exported as a plain value
    return Key(name, secret, default=default, url=url, free=True)


@dataclass(frozen=True)
class _Read:
    site: ast.expr  # the read itself, or the call of the helper that makes it
    holder: ast.expr  # what is read from
    key: ast.expr
    required: bool
    default: ast.expr | None  # None where it is not known what the script does without the key
    gives_value: bool = True  # the site's value is the key's value


class _Reads:
    """Each place where a script reads a var or a secret, followed out through its helpers to where it is named."""

    def __init__(self, module: ast.Module) -> None:
        self._module = module
        self._parents = {child: node for node in tree.nodes_of(module) for child in ast.iter_child_nodes(node)}
        self._constants = dict(tree.assignments(tree.own_nodes(module)))
        self._returned = {function: _returned_by(function) for function in tree.functions(module)}
        self._calls: dict[str, list[ast.Call]] = defaultdict(list)
        for node in tree.nodes_of(module):
            if isinstance(node, ast.Call):
                self._calls[tree.dotted(node.func).rpartition(".")[2]].append(node)
        self._aliases = {
            name: section
            for name, value in tree.assignments(tree.nodes_of(module))
            if (section := _section_named(_mapping_of(value)))
        }

    def all(self) -> list[_Read]:
        """Return the reads of vars and secrets, in the script's order."""
        pending = [read for read in self._direct() if self._may_be_of_a_key(read)]
        seen, found = set[_Read](), []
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

    def used_whole(self, section: str) -> list[ast.expr]:
        """Return where the script unpacks the section, goes through it, or fills a template from it."""
        found = []
        for node, parent in self._parents.items():
            if isinstance(node, ast.expr) and self.section(node) == section:
                unpacked = isinstance(parent, ast.Dict) or (isinstance(parent, ast.keyword) and parent.arg is None)
                called = tree.dotted(parent.func if isinstance(parent, ast.Call) else parent)
                looped = isinstance(parent, ast.For | ast.comprehension)
                if unpacked or looped or called.endswith((".items", ".keys", ".format_map", "substitute")):
                    found.append(node)
        return found

    def resolved(self, node: ast.expr) -> ast.expr:
        return self._constants.get(node.id, node) if isinstance(node, ast.Name) else node

    def _direct(self) -> Iterator[_Read]:
        fetches, tests = [], []
        for node in ast.walk(self._module):
            match node:
                case ast.Subscript(value=holder, slice=key, ctx=ast.Load()):
                    fetches.append(_Read(node, holder, key, True, None))
                case ast.Call(func=ast.Attribute(value=holder, attr="get"), args=[key, *rest]):
                    fetches.append(_Read(node, holder, key, False, rest[0] if rest else _BLANK))
                case ast.Call(func=called, args=[context, key]) if tree.dotted(called) == URL_READER:
                    fetches.append(_Read(node, ast.Attribute(context, "vars"), key, True, None))
                case ast.Compare(left=key, ops=[ast.In() | ast.NotIn()], comparators=[holder]):
                    tests.append(_Read(node, holder, key, False, None, gives_value=False))
        tested = {self._subject(read) for read in tests}
        fetched = {self._subject(read) for read in fetches}
        for read in fetches:
            yield replace(read, required=False, default=None) if self._subject(read) in tested else read
        yield from (read for read in tests if self._subject(read) not in fetched)

    def _may_be_of_a_key(self, read: _Read) -> bool:
        return bool(self.section(read.holder)) or self._is_parameter(_mapping_of(read.holder), read.site)

    def _subject(self, read: _Read) -> tuple[object, ...]:
        """What an `in` test and the read that it guards have in common."""
        key = tree.text_of(read.key) or tree.dotted(read.key)
        return self._function_of(read.site), tree.dotted(read.holder), key

    def _with_surroundings(self, read: _Read) -> _Read:
        ancestors = list(self._ancestors(read.site))
        if read.required and _is_caught(read.site, ancestors, self._is_parameter(read.key, read.site)):
            return replace(read, required=False)
        if read.required or not read.gives_value:
            return read
        if read.default is None:
            return replace(read, default=_other_branch(read.site, ancestors))
        if _is_blank(self.resolved(read.default)):
            fallback = _after_or(read.site, ancestors)
            if fallback and (self._is_parameter(fallback, read.site) or _as_text(self.resolved(fallback))):
                return replace(read, default=fallback)
        return read

    def _for_each_looped_key(self, read: _Read) -> list[_Read]:
        if not isinstance(read.key, ast.Name):
            return []
        for ancestor in self._ancestors(read.site):
            for loop in [ancestor] if isinstance(ancestor, ast.For) else getattr(ancestor, "generators", []):
                names = self.resolved(loop.iter)
                if tree.dotted(loop.target) == read.key.id and isinstance(names, ast.Tuple | ast.List | ast.Set):
                    return [replace(read, key=name) for name in names.elts]
        return []

    def _for_each_call(self, read: _Read) -> list[_Read]:
        """Return the read as each call of its helper makes it; nothing if it does not depend on the call."""
        helper, holder = self._function_of(read.site), _mapping_of(read.holder)
        if not (helper and any(self._is_parameter(part, read.site) for part in (holder, read.key, read.default))):
            return []
        returned = self._returned[helper]
        gives_value = read.gives_value and read.site in returned
        fallback = _fallback_of(helper, returned) if gives_value else None
        made = []
        for call in self._calls[helper.name]:
            given = _arguments(helper, call)
            required, default = read.required, read.default
            if fallback and (default is None or _is_blank(default)):
                default = fallback
            if isinstance(default, ast.Name) and default.id in given:
                value = self.resolved(given[default.id])
                if _as_text(value):
                    required = False
                elif given[default.id] not in ast.walk(call) and _insists_without(helper, default.id):
                    required = True
            made.append(
                _Read(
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
    return name if name in _SECTIONS else ""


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


# The ways in which a script does without a key, and the value that it then uses.


def _as_text(node: ast.expr | None) -> str | None:
    """Return a default as the text that would stand for it, or None if no text would behave the same."""
    try:
        value = ast.literal_eval(node) if node else False
    except (ValueError, TypeError, RecursionError):
        return None
    if value is None or isinstance(value, str):
        return value or ""
    return str(value) if type(value) in (int, float) and abs(value) < 1e18 else None


def _is_blank(node: ast.expr) -> bool:
    return _as_text(node) == ""


def _is_caught(site: ast.expr, ancestors: Sequence[ast.AST], in_helper: bool) -> bool:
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


def _after_or(site: ast.expr, ancestors: Sequence[ast.AST]) -> ast.expr | None:
    """Return `x` for `site or x`, and for `(site or "").strip() or x`."""
    for child, parent in pairwise([site, *ancestors]):
        if isinstance(parent, ast.BoolOp) and isinstance(parent.op, ast.Or):
            later = parent.values[parent.values.index(child) + 1 :] if isinstance(child, ast.expr) else []
            if fallback := next((value for value in later if not _is_blank(value)), None):
                return fallback
        elif not (_inside(parent) or (isinstance(parent, ast.Attribute) and parent.attr in _TIDYING_METHODS)):
            break
    return None


def _other_branch(site: ast.expr, ancestors: Sequence[ast.AST]) -> ast.expr | None:
    """Return `x` for `site if key in mapping else x`, either way round."""
    choice = ancestors[0]
    if isinstance(choice, ast.IfExp) and isinstance(choice.test, ast.Compare) and site is not choice.test:
        return choice.orelse if site is choice.body else choice.body
    return None


def _returned_by(function: tree.Function) -> set[ast.expr]:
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


def _fallback_of(helper: tree.Function, returned: set[ast.expr]) -> ast.expr | None:
    """Return the one parameter that a helper may return in place of the value that it reads."""
    parameters = tree.parameters(helper)
    candidates = {node.id: node for node in returned if isinstance(node, ast.Name) and node.id in parameters}
    return next(iter(candidates.values())) if len(candidates) == 1 else None


def _insists_without(helper: tree.Function, parameter: str) -> bool:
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
