"""A release's public Python names: listing them, and finding those that today's code has lost.

A listing gives each module lines of three kinds. A parameter that ends in `=` has a default.

    LIMIT                         a name
    Class.method(self, a, *, b=)  something to call
    Class has first second        a class's attributes, fields or enum members
"""

import ast
import enum
import functools
import importlib
import inspect
import textwrap
from inspect import Parameter
from pathlib import Path

PACKAGES = ("clippyops", "probes")
# The bundled scripts are read, never imported.
NOT_IMPORTED = ("__main__.py", "*/migrations/*", "bundled/clippy.py", "bundled/openai.py")
STARS = {Parameter.VAR_POSITIONAL: "*", Parameter.VAR_KEYWORD: "**"}


def listing():
    """Return the lines of each module of the ClippyOps that is on the path."""
    modules = {}
    for package in PACKAGES:
        folder = Path(importlib.import_module(package).__file__).parent
        for path in sorted(folder.rglob("*.py")):
            if not any(path.match(pattern) for pattern in NOT_IMPORTED):
                name = ".".join(path.relative_to(folder.parent).with_suffix("").parts).removesuffix(".__init__")
                modules[name] = list(_module_lines(importlib.import_module(name)))
    return modules


def losses(module_name, lines):
    """Return a sentence for each of a module's released lines that today's code does not keep."""
    try:
        module = importlib.import_module(module_name)
    except ImportError as error:
        return [f"{module_name} cannot be imported: {error}"]
    return [f"{module_name}:{loss}" for line in lines for loss in line_losses(module, line)]


def line_losses(module, line):
    subject, _, members = line.partition(" has ")
    name, is_called, parameters = subject.partition("(")
    try:
        found = functools.reduce(getattr, name.split("."), module)
    except (AttributeError, ImportError) as error:
        return [f"{name} is missing: {error}"]
    if not is_called:
        return [f"{name}.{member} is missing" for member in members.split() if not _has_member(found, member)]
    if isinstance(found, property) and not inspect.isfunction(found.fget):  # the table's alias of a renamed method
        found = found.fget(getattr(module, name.partition(".")[0]))
    if not callable(found):
        return [f"{name} cannot be called"]
    released, present = parameters.removesuffix(")").replace(",", " ").split(), _parameters(found)
    changes = "; ".join(_parameter_changes(released, present))
    return [f"{line} is now ({', '.join(present)}): {changes}"] if changes else []


def _parameter_changes(released, present):
    released_names, present_names = ([word.removesuffix("=") for word in words] for words in (released, present))
    by_position = _before_star(released_names)
    if _before_star(present_names)[: len(by_position)] != by_position:
        yield f"it must begin with {', '.join(by_position)}"
    for word in released:
        if word != "*" and word.removesuffix("=") not in present_names:
            yield f"{word.removesuffix('=')} is gone"
    for word in present:
        if not word.startswith("*") and not word.endswith("=") and word not in released:
            yield f"{word} needs a default"


def _before_star(names):
    return next((names[:index] for index, name in enumerate(names) if name.startswith("*")), names)


def _parameters(function):
    words = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind in STARS:  # no caller can use its name
            words.append(STARS[parameter.kind] + ("args" if STARS[parameter.kind] == "*" else "kwargs"))
            continue
        if parameter.kind is Parameter.KEYWORD_ONLY and not any(word.startswith("*") for word in words):
            words.append("*")
        words.append(parameter.name if parameter.default is Parameter.empty else f"{parameter.name}=")
    return words


def _module_lines(module):
    for name in _public(_defined(ast.parse(Path(module.__file__).read_text()))):
        if not hasattr(module, name):  # it is set in a branch that did not run
            continue
        value = getattr(module, name)
        if inspect.isclass(value) and value.__module__ == module.__name__:
            yield from _class_lines(name, value)
        else:
            yield _call(name, value) if _is_our_function(value) else name


def _class_lines(name, cls):
    bases = _our_bases(cls)
    constructs = any("__init__" in vars(base) or "__new__" in vars(base) for base in bases)
    yield _call(name, cls) if constructs and not issubclass(cls, enum.Enum) else name
    members = _public(member for base in bases for member in [*_defined(_tree(base)), *_set_on_self(base)])
    members = [member for member in members if member != "Meta" and _has_member(cls, member)]
    fields = inspect.get_annotations(cls)
    methods = [member for member in members if member not in fields and _is_our_function(getattr(cls, member, None))]
    if attributes := [member for member in members if member not in methods]:
        yield f"{name} has {' '.join(attributes)}"
    yield from (_call(f"{name}.{method}", getattr(cls, method)) for method in methods)


def _call(name, function):
    return f"{name}({', '.join(_parameters(function))})"


def _has_member(cls, name):
    return (
        hasattr(cls, name)
        or name in getattr(cls, "declared_fields", ())  # Django takes a form's fields off its class
        or any(name in inspect.get_annotations(base) for base in cls.__mro__)
        or any(name in _set_on_self(base) for base in _our_bases(cls))
    )


def _defined(node):
    """Yield the names that a module's or a class's own statements define."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield child.name
        elif isinstance(child, ast.Name) and isinstance(child.ctx, ast.Store):
            yield child.id
        elif isinstance(child, ast.For):  # its variable is a leftover, not an offer
            yield from _defined(ast.Module(child.body, []))
        elif not isinstance(child, ast.comprehension):
            yield from _defined(child)


def _set_on_self(cls):
    attributes = [node for node in ast.walk(_tree(cls)) if isinstance(node, ast.Attribute)]
    return [node.attr for node in attributes if isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self"]


@functools.cache
def _tree(cls):
    return ast.parse(textwrap.dedent(inspect.getsource(cls))).body[0]


def _our_bases(cls):
    return [base for base in cls.__mro__ if base.__module__.startswith(PACKAGES)]


def _is_our_function(value):
    return callable(value) and inspect.isroutine(inspect.unwrap(value)) and str(value.__module__).startswith(PACKAGES)


def _public(names):
    return [name for name in dict.fromkeys(names) if not name.startswith("_")]
