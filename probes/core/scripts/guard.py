"""Adding a guard to a Pattern A script. No line of the script changes: the guard wraps its hooks from below."""

import ast
import re

from probes.core.scripts import assembly, tree
from probes.core.scripts.script import outline

_FIRST_LINE = "# Guard, from the ClippyOps fault drill: whatever a script returns is scored, so faults are signalled."
_LAST_LINE = "# End of the guard."
_EARLIER_GUARD = re.compile(
    rf"^{re.escape(_FIRST_LINE)}\r?$.*?^{re.escape(_LAST_LINE)}\r?$\n?", re.MULTILINE | re.DOTALL
)
_OF_THE_REPLY = """\
unguarded_post_process = post_process


def post_process(context, raw_response):
    return reader.guard_reply(context, raw_response, unguarded_post_process, GUARD_REPLY)
"""
_OF_THE_TOKEN = """\
unguarded_authenticate = authenticate


def authenticate(context):
    return reader.guard_token(context, unguarded_authenticate, "{field}")
"""
_OF_THE_REPLY_SAYS = (
    "signals an error status, and passes on how long a rate limit asks to wait",
    "signals an error, a filter's notice, a web page, a cut or a blank that came under status 200",
    "gives the scorer your script's own output for a whole reply, and then a line for each tool call",
)


def can_guard(source: str) -> bool:
    found = outline(source)
    return "call_target" not in found.hooks and {"pre_process", "post_process"} <= found.hooks


def own_part(source: str) -> str:
    """Return the script without what ClippyOps has added to it."""
    return assembly.without_reader(_EARLIER_GUARD.sub("", source))


def knows_filters(source: str) -> bool:
    module = tree.parse(own_part(source))
    return any(isinstance(node, ast.Name) and node.id == "raise_content_filtered" for node in ast.walk(module))


def add(source: str, reply: str, dialect: str, token_field: str) -> str:
    """Return the script with a guard, in place of any that it had. `reply` is the code that sets GUARD_REPLY."""
    own = own_part(source)
    hooks = [_OF_THE_REPLY, *([_OF_THE_TOKEN.format(field=token_field)] if _signs_in(own) else [])]
    guard = f"{_FIRST_LINE}\n" + "\n\n".join([*hooks, f"{reply}\n{_LAST_LINE}\n\n\n"])
    guard += assembly.reader_source(dialect, assembly.extras_for(own + guard))
    return own.rstrip("\r\n") + f"\n\n\n{guard}".replace("\n", "\r\n" if "\r\n" in own else "\n")


def summary(source: str) -> tuple[str, ...]:
    """What the guard does, as the ends of sentences that begin with "It"."""
    return (*_OF_THE_REPLY_SAYS, *(["signals a token request that is refused, or gets no token"] * _signs_in(source)))


def _signs_in(source: str) -> bool:
    return "authenticate" in outline(source).hooks
