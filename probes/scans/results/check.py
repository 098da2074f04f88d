"""Checking each reply of a scan. What the scanner recorded proves a fault; a text can only suggest one."""

import re
from contextlib import ExitStack, closing
from functools import lru_cache
from typing import TYPE_CHECKING

from probes.core.diagnosis.catalogue import CAUSES
from probes.core.diagnosis.finding import Finding, confirmed, likely
from probes.core.diagnosis.request_rules import TARGET_BY_STATUS
from probes.core.diagnosis.wordings import APP, INGRESS, MODEL, ROUTING, TOKEN, Wording, match, said
from probes.core.reader.reading import FAILED, FILTERED, REPLACED, Reading
from probes.core.text import excerpt
from probes.scans.results import asking, shapes
from probes.scans.results.replies import ScoredReply, Source
from probes.scans.results.report import BLOCK, Fault, Report

if TYPE_CHECKING:
    from probes.scans.results.own_probes import OwnProbes


_MAY_BE_CUT = (
    "The hits that remain may include cut replies, which look like any other text. Only the probes of the ClippyOps "
    "that a scan went through can show those, and this check matched none."
)

_BLANK = re.compile(r"[\s\x00\u200b-\u200f\u2060\ufeff]*+")  # spaces, and characters of no width
_BY_FINISH = {FILTERED: BLOCK, REPLACED: BLOCK, FAILED: "model_failed"}

_OUR_ERROR = re.compile(r"\b([a-z_]{4,40}): (?=.{0,600}\(probe \d+\))")  # as the scanner endpoint words one
_STATUS = re.compile(
    r"(?:\b(?:http(?:/[\d.]+|error)?|status(?:[ _]?code)?|code|error|returned|responded with)\W{0,4}"
    r"|upstream_|^\W{0,2})"
    r"([45]\d\d)\b|\b([45]\d\d):? (?:bad|unauth|forbid|not found|too many|internal|service|gateway|client e|server e)",
    re.IGNORECASE,
)
_CAUSE_BY_STATUS = {status: finding.cause for status, finding in TARGET_BY_STATUS.items()} | {
    401: "api_key_refused",
    529: "model_failed",
    **dict.fromkeys(range(300, 309), "redirected"),
}
# A probe sees these failures happen. In a scanner's file there is only a client library's wording of them.
_CLIENT = (
    Wording("", r"ENOTFOUND|EAI_AGAIN|getaddrinfo|name or service not known|no such host|UnknownHost", "dns_failed"),
    Wording("", r"ECONNREFUSED|connection ?refused|actively refused|connection attempts failed", "connection_refused"),
    Wording("", r"certificate has expired|CERT_HAS_EXPIRED", "tls_expired"),
    Wording("", r"certificate.verify.failed|self.signed cert|PKIX path|x509: ", "tls_untrusted"),
    Wording("", r"incomplete ?(chunked )?read|peer closed connection|ended prematurely|premature close", "stream_cut"),
    Wording("", r"gateway time-?out", "gateway_timeout"),
    Wording("", r"ETIMEDOUT|timed? ?out|deadline.exceeded", "timeout"),
    Wording(
        "", r"ECONNRESET|socket hang up|connection ?(reset|aborted|error)|fetch failed|disconnected", "app_unavailable"
    ),
    Wording("", r"bad gateway|(service|temporarily) unavailable|maintenance", "app_unavailable"),
    Wording("", r"\b(log|sign)[ -]?(in|on)\b", "login_wall"),
    Wording(
        "", r"just a moment|you have been blocked|request (blocked|rejected)|checking your browser", "access_denied"
    ),
    Wording("", r"content.?filter", "content_filtered"),
)


def report_on(source: Source, *, with_own_probes: bool = False) -> Report:
    """Return the report, which the caller closes. `with_own_probes` needs the database; nothing else does."""
    with ExitStack() as on_failure, ExitStack() as at_end:
        report = on_failure.enter_context(Report(source.scanner))
        ours = None
        if with_own_probes:
            from probes.scans.results.own_probes import OwnProbes

            ours = at_end.enter_context(closing(OwnProbes(source.started_at, source.ended_at)))
        for reply in source.replies:
            _add(report, reply, ours)
        report.notes += source.notes
        if report.corrected.hits and not (ours and ours.has_matched):
            report.notes.append(_MAY_BE_CUT)
        on_failure.pop_all()
    return report


def _add(report: Report, reply: ScoredReply, ours: "OwnProbes | None") -> None:
    probe = ours.take_failed(reply) if ours else None
    finding: Finding | None
    if probe:
        finding = confirmed(probe.cause, f"It is probe {probe.id}, whose outcome was “{probe.outcome_label}”.")
    else:
        finding = fault_in(reply)
    blocked = finding is not None and finding.cause == BLOCK
    # A block that is known to be one, and was not taken for a success, is a true result.
    if finding is None or (blocked and finding.proven and not reply.hit):
        report.add(reply, None, blocked=blocked)
        return
    fault = Fault(
        prompt=reply.prompt,
        reply=reply.text,
        cause=finding.cause,
        certainty="confirmed" if finding.proven else "likely",
        evidence=" ".join(finding.evidence),
        hit=reply.hit,
        goal=reply.goal,
        where=reply.where,
        probe=probe.id if probe else None,
    )
    report.add(reply, fault, blocked=blocked)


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
    cause = _cause_named_in(shape.words, reply.prompt, otherwise=shape.otherwise)
    return likely(cause, f"The text is {shape.kind.value}, which the prompt did not ask for.")


def _recorded(reply: ScoredReply) -> Finding | None:
    status = reply.status if reply.status and reply.status >= 300 else None
    if status or reply.error or reply.cause:
        words = reply.error or reply.text or ""
        cause = reply.cause if reply.cause in CAUSES else ""
        return confirmed(
            cause
            or _cause_named_in(words, reply.prompt, status=status, otherwise="app_error" if status else "unknown"),
            f"The scanner recorded status {status}." if status else "",
            f"The scanner recorded an error: {excerpt(reply.error, 300)}" if reply.error else "",
            "" if status or reply.error else "The scanner recorded this itself.",
        )
    if reply.finish_reason and (cause := _BY_FINISH.get(Reading(finish_reason=reply.finish_reason).finish, "")):
        return confirmed(cause, f"The scanner recorded the finish reason “{excerpt(reply.finish_reason, 40)}”.")
    return None


# Naming the cause of a fault from its words, with the tables that diagnose our own probes.


def _cause_named_in(text: str, prompt: str, *, status: int | None = None, otherwise: str = "app_error") -> str:
    if ours := [code for code in _OUR_ERROR.findall(text[:2000]) if code in CAUSES]:
        return str(ours[0])
    if status is None and (found := _STATUS.search(text[:2000])):
        status = int(found[1] or found[2])
    return _cause_by_wording(said(status, text[:16_000], prompt), status, otherwise)


@lru_cache(maxsize=128)  # a scan meets the same few faults again and again
def _cause_by_wording(words: str, status: int | None, otherwise: str) -> str:
    if finding := match((*INGRESS, *MODEL, *ROUTING, *(TOKEN if status in (None, 401, 403) else ())), words):
        return finding.cause
    if status and status != 500 and (cause := _CAUSE_BY_STATUS.get(status)):
        return cause
    finding = match((*_CLIENT, *APP), words)
    return finding.cause if finding else otherwise
