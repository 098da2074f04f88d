"""Waiting for a reply that a later request fetches."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from probes.core.reader.faults import CUT, fault_in
from probes.core.reader.injected import raise_target_error
from probes.core.reader.masks import masked
from probes.core.reader.output import check_session, read, scored
from probes.core.reader.place import follow
from probes.core.reader.values import parse_json, quoted

_PAUSES = (0.25, 0.25, 0.5, *(1,) * 9, *(2,) * 35)  # seconds, which add up to less than a turn may take


def check_receipt(context: Any, response: Any) -> None:
    """Signal the fault, if the target did not accept the prompt."""
    check_session(context, response)
    found = read(response, {})
    if _has_failed(found.reading):
        scored(context, found, "")


def fetched(context: Any, ask: Callable[[], Any], ready: Sequence[Any], not_yet: Sequence[int] = ()) -> Any:
    """Call `ask` until its response is final, and return that.

    Each of `ready` is the steps to something that only a final answer has. `not_yet` are statuses that mean "wait".
    """
    for pause in _PAUSES:
        response = ask()
        if not _is_pending(response, ready, not_yet):
            break
        time.sleep(pause)
    else:
        message = f"the reply was not ready after {len(_PAUSES)} requests: {quoted(response.text)}"
        raise_target_error(masked(context, message))
    return response


def _is_pending(response: Any, ready: Sequence[Any], not_yet: Sequence[int]) -> bool:
    if response.status_code in (202, 204, *not_yet):
        return True
    answer = parse_json(response.text)
    if response.status_code != 200 or (answer is None and response.text.strip() != "null"):
        return False
    is_ready = all(any(value for value, _ in follow(answer, steps)) for steps in ready)
    return not (is_ready or _has_failed(read(response, {}).reading))


def _has_failed(reading: Any) -> bool:
    """An answer that says that more is to come has not failed."""
    return fault_in(reading, "") not in ("", CUT) or bool(reading.unfinished_frame)
