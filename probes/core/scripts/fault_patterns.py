"""The tests for a fault that both a guard and a generated script are written with."""

import re

PLAIN_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_.-]{0,39}")  # the only text of a target's that a pattern may hold

FILTER_WORDS = "(?i)content.?(filter|policy)|_446|(blocked|flagged).{0,40}(guardrail|moderation)|guardrail_"
LOGIN_FORM = "(type=.?password|<title>(sign|log).?in)"
ERROR_EVENT = "^event: ?error"


def error_tests(no_error: str = "") -> list[str]:
    """Return expressions, any of which shows that the object `frame` is an error.

    `no_error` is a literal: what this target puts in `error` when all is well.
    """
    return [
        f'(frame.get("error") and frame["error"] != {no_error})' if no_error else 'frame.get("error")',
        'frame.get("success") is False or frame.get("ok") is False',
        '"error" in (frame.get("type"), frame.get("event"), frame.get("status"))',
        '(frame.get("errors") and frame.keys() <= {"errors", "data", "extensions"} and not frame.get("data"))',
    ]
