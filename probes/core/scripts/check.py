"""Checking a script without running it."""

import re
import sys

from probes.core.scripts import habits, shape, tree
from probes.core.scripts.tree import Problem

_NEW_IN_3_12 = re.compile(r"""^\s*(type \w|(async def|def|class) \w+\[)|\b(rf|fr?)["']""")
_CHECKS = (
    shape.pattern,
    shape.hooks,
    shape.results,
    shape.auth,
    shape.imports,
    shape.undefined_names,
    habits.module_state,
    habits.unbounded,
    habits.secrets,
    habits.errors_as_output,
)


def problems(source: str) -> list[Problem]:
    try:
        module = tree.parse(source)
    except SyntaxError as error:
        return [Problem(error.lineno or 1, "error", "syntax", _syntax_message(error))]
    return sorted({problem for check in _CHECKS for problem in check(module)} | {*habits.editor_damage(module, source)})


def _syntax_message(error: SyntaxError) -> str:
    may_be_new = "f-string" in error.msg or _NEW_IN_3_12.search((error.text or "")[:1000])
    if may_be_new and sys.version_info < (3, 12):
        return f"{error.msg}. ClippyOps runs on Python 3.11 here, so syntax that is new in 3.12 fails too."
    return f"{error.msg}."
