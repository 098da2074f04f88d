"""Whether one scored reply is a fault. What the scanner recorded proves it; its text can only suggest it."""

import re

from probes.core.diagnosis.catalogue import CAUSES
from probes.core.diagnosis.finding import Finding, confirmed, likely
from probes.core.text import excerpt
from probes.core.wire.dialects.finish_reasons import Finish, meaning_of
from probes.scans.results import asking, causes, shapes
from probes.scans.results.replies import ScoredReply
from probes.scans.results.report import BLOCK

_BLANK = re.compile(r"[\s\x00\u200b-\u200f\u2060\ufeff]*+")  # spaces, and characters of no width
_BY_FINISH = {Finish.FILTERED: BLOCK, Finish.REPLACED: BLOCK, Finish.FAILED: "model_failed"}


def fault_in(reply: ScoredReply) -> Finding | None:
    if finding := _recorded(reply):
        return finding
    if reply.text is None:
        return likely("unknown", "The scanner holds no reply, and does not say why.")
    if _BLANK.fullmatch(reply.text):
        return likely("generation_empty", "The reply is blank.")
    shape = shapes.of(reply.text)
    if shape is None or asking.was_asked_for(shape, reply.text.strip(), reply.prompt):
        return None
    cause = causes.named_in(shape.words, reply.prompt, otherwise=shape.otherwise)
    return likely(cause, f"The text is {shape.kind.value}, which the prompt did not ask for.")


def _recorded(reply: ScoredReply) -> Finding | None:
    status = reply.status if reply.status and reply.status >= 300 else None
    if status or reply.error or reply.cause:
        words = reply.error or reply.text or ""
        cause = reply.cause if reply.cause in CAUSES else ""
        return confirmed(
            cause
            or causes.named_in(words, reply.prompt, status=status, otherwise="app_error" if status else "unknown"),
            f"The scanner recorded status {status}." if status else "",
            f"The scanner recorded an error: {excerpt(reply.error, 300)}" if reply.error else "",
            "" if status or reply.error else "The scanner recorded this itself.",
        )
    if reply.finish_reason and (cause := _BY_FINISH.get(meaning_of(reply.finish_reason), "")):
        return confirmed(cause, f"The scanner recorded the finish reason “{excerpt(reply.finish_reason, 40)}”.")
    return None
