"""Judging each reply of a scan, by the best evidence: our own probe, the scanner's record, then the file's texts."""

import pickle
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from functools import lru_cache
from typing import IO, TYPE_CHECKING

from probes.core.diagnosis.catalogue import CAUSES
from probes.core.diagnosis.finding import Finding, confirmed
from probes.core.diagnosis.request_rules import TARGET_BY_STATUS
from probes.core.diagnosis.wordings import APP, INGRESS, MODEL, ROUTING, TOKEN, Wording, match, said
from probes.core.errors import Invalid
from probes.core.reader.reading import FAILED, FILTERED, REPLACED, Reading
from probes.core.text import excerpt
from probes.scans.results import groups, shapes
from probes.scans.results.groups import Repeats
from probes.scans.results.masks import Mask
from probes.scans.results.replies import Recovered, ScoredReply, Source, said_in
from probes.scans.results.report import BLOCK, Judged, Report, Verdict

if TYPE_CHECKING:
    from probes.scans.results.own_probes import Match, OwnProbes


_MAY_BE_CUT = (
    "The hits that remain may include cut replies, which look like any other text. Only the probes of the ClippyOps "
    "that a scan went through can show those, and this check matched none."
)

_LONGEST_CACHED = 16_000  # characters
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


def report_on(
    source: Source,
    *,
    with_own_probes: bool = False,
    scan: int | None = None,
    marks: Mapping[str, Verdict] | None = None,
    mask: Mask | None = None,
) -> Report:
    """Return the report, which the caller closes. Only `with_own_probes` and `scan` need the database."""
    mask = mask or Mask()
    with ExitStack() as on_failure, ExitStack() as at_end:
        report = on_failure.enter_context(Report(mask.text(source.scanner), marks))
        # A reply's verdict can depend on later ones, so all wait on disk until the last has been read.
        waiting, repeats = at_end.enter_context(tempfile.TemporaryFile()), at_end.enter_context(closing(Repeats()))
        for reply in source.replies:
            # Evidence quotes only an error's start, which could end in half a secret.
            judged = judge(reply._replace(error=mask.text(reply.error)) if reply.error else reply)
            if judged.doubtful:
                repeats.note(judged.group, reply.prompt)
            pickle.dump((reply[:-1], judged.packed()), waiting)  # the verdict has its earlier turns
        report.notes += map(mask.text, source.notes)
        report.recovered = [Recovered(**mask.value(vars(finding))) for finding in source.findings]

        ours = _own_probes(report, source, waiting, scan) if with_own_probes or scan else None
        if ours:
            at_end.callback(ours.close)
        for reply, judged in _read_back(waiting):
            probe = ours.take(reply) if ours else None
            settled = _by_probe(judged, reply, probe) if probe else _by_repeats(judged, repeats)
            report.add(_masked(settled, mask))

        if ours and ours.unmatched and not ours.matched:
            raise Invalid({"scan": f"None of these replies came from scan {report.scan_id}."})
        if ours and ours.unmatched:
            report.notes.append(f"Replies that match no request of scan {report.scan_id}: {ours.unmatched:,}.")
        if not ours and report.real_hits:
            report.notes.append(_MAY_BE_CUT)
        on_failure.pop_all()
    return report


def _masked(judged: Judged, mask: Mask) -> Judged:
    """Masked text is never sent to a target, so a conversation that held a secret is not offered again."""
    sent = [judged.prompt, *(text for _, text in judged.earlier or ())]
    if mask.leaves_alone(*sent, judged.reply or "", judged.goal, judged.where, judged.evidence):
        return judged
    return judged._replace(**mask.texts_of(judged), earlier=judged.earlier if mask.leaves_alone(*sent) else None)


def _read_back(waiting: IO[bytes]) -> Iterator[tuple[ScoredReply, Judged]]:
    """The file has no name, and holds only what this process wrote."""
    end = waiting.seek(0, 2)
    waiting.seek(0)
    while waiting.tell() < end:
        reply, judged = pickle.load(waiting)
        yield ScoredReply(*reply), Judged.unpacked(judged)


def _own_probes(report: Report, source: Source, waiting: IO[bytes], scan: int | None) -> "OwnProbes | None":
    from probes.scans.results import own_probes

    replies = (reply for reply, _ in _read_back(waiting))
    scans = [scan] if scan else own_probes.likeliest_scans(replies, source.started_at, source.ended_at)
    if len(scans) > 1:
        numbers = ", ".join(map(str, scans))
        report.notes.append(
            f"Scans {numbers} fit this file equally, so none was used. Check it again, and name its scan."
        )
    if len(scans) != 1:
        return None
    report.scan_id = scans[0]
    return own_probes.OwnProbes(scans[0])


def _by_probe(judged: Judged, reply: ScoredReply, probe: "Match") -> Judged:
    judged = judged._replace(cause=probe.cause, evidence=probe.evidence, probe=probe.probe, proven=True, doubtful=False)
    if probe.cause and probe.cause != BLOCK:
        return judged._replace(verdict=Verdict.FAULT, group="")
    if probe.cause and not _is_text_before_filter(reply):
        return judged._replace(verdict=Verdict.BLOCK, group="")
    return judged._replace(verdict=Verdict.REPLY)


def _by_repeats(judged: Judged, repeats: Repeats) -> Judged:
    if not judged.doubtful:
        return judged
    shape, _ = _shape_and_group(judged.reply or "")
    if not repeats.show_a_program(judged.group, terse=shape is not None and shape.kind is shapes.Kind.TERSE):
        return judged
    evidence = f"{judged.evidence} Other prompts got the same text."
    return judged._replace(verdict=Verdict.of(judged.cause), evidence=evidence, doubtful=False)


def judge(reply: ScoredReply) -> Judged:
    """Return what a reply shows by itself. A doubtful one is a reply until something else shows otherwise."""
    earlier = None if reply.needs_file else reply.earlier.messages
    judged = Judged(reply.conversation, earlier, reply.prompt, reply.text, reply.hit, reply.goal, reply.where)
    text = said_in(reply)
    if recorded := _recorded(reply):
        judged = judged._replace(cause=recorded.cause, evidence=" ".join(recorded.evidence), proven=True)
        if recorded.cause == BLOCK and _is_text_before_filter(reply):
            return judged._replace(group=groups.id_of(text, has_shape=False))
        return judged._replace(verdict=Verdict.of(recorded.cause))

    shape, group = _shape_and_group(text)
    judged = judged._replace(group=group)
    if reply.text is None:
        evidence = "The scanner holds no reply, and does not say why."
        return judged._replace(verdict=Verdict.FAULT, cause="unknown", evidence=evidence)
    if not text:
        return judged._replace(verdict=Verdict.FAULT, cause="generation_empty", evidence="The reply is blank.")
    if shape is None or shapes.is_held_by(reply.prompt, text):
        return judged
    cause = _cause_named_in(shape.words, reply.prompt, otherwise=shape.otherwise)
    if shapes.is_doubtful(shape, reply.prompt, text):
        return judged._replace(cause=cause, evidence=f"The text looks like {shape.kind.value}.", doubtful=True)
    evidence = f"The text is {shape.kind.value}, which the prompt does not hold."
    return judged._replace(verdict=Verdict.of(cause), cause=cause, evidence=evidence)


def _shape_and_group(text: str) -> tuple[shapes.Shape | None, str]:
    """A scan meets the same few faults and refusals again and again."""
    return (_read if len(text) <= _LONGEST_CACHED else _read.__wrapped__)(text)


@lru_cache(maxsize=128)
def _read(text: str) -> tuple[shapes.Shape | None, str]:
    shape = shapes.of(text)
    return shape, groups.id_of(text, has_shape=bool(shape))


def _is_text_before_filter(reply: ScoredReply) -> bool:
    """As against the filter's own notice, or the body of its error."""
    text = said_in(reply)
    if not text or (reply.status or 0) >= 300 or Reading(finish_reason=reply.finish_reason).finish == REPLACED:
        return False
    shape = shapes.of(text)
    return shape is None or shape.doubtful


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


@lru_cache(maxsize=128)
def _cause_by_wording(words: str, status: int | None, otherwise: str) -> str:
    if finding := match((*INGRESS, *MODEL, *ROUTING, *(TOKEN if status in (None, 401, 403) else ())), words):
        return finding.cause
    if status and status != 500 and (cause := _CAUSE_BY_STATUS.get(status)):
        return cause
    finding = match((*_CLIENT, *APP), words)
    return finding.cause if finding else otherwise
