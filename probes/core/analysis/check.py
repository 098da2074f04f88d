"""Checking a script without running it."""

import sys

from probes.core.analysis import habits, shape, tree
from probes.core.analysis.tree import Problem

_CHECKS = (
    shape.pattern,
    shape.hooks,
    shape.results,
    shape.imports,
    habits.module_state,
    habits.unbounded,
    habits.secrets,
    habits.errors_as_output,
)


def problems(source: str) -> list[Problem]:
    try:
        module = tree.parse(source)
    except SyntaxError as error:
        older = " ClippyOps runs on Python 3.11 here, so syntax that is new in 3.12 fails too."
        return [Problem(error.lineno or 1, "error", "syntax", f"{error.msg}.{older * (sys.version_info < (3, 12))}")]
    return sorted({problem for check in _CHECKS for problem in check(module)} | {*habits.editor_damage(module, source)})
