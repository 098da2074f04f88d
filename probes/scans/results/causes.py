"""Naming the cause of a fault from its words, with the tables that diagnose our own probes."""

import re
from functools import lru_cache

from probes.core.diagnosis.catalogue import CAUSES
from probes.core.diagnosis.statuses import BY_STATUS
from probes.core.diagnosis.target_wordings import APP, INGRESS, MODEL, ROUTING, TOKEN
from probes.core.diagnosis.wording import Wording as W
from probes.core.diagnosis.wording import match, said

_OUR_ERROR = re.compile(r"\b([a-z_]{4,40}): (?=.{0,600}\(probe \d+\))")  # as the scanner endpoint words one
_STATUS = re.compile(
    r"(?:\b(?:http(?:/[\d.]+|error)?|status(?:[ _]?code)?|code|error|returned|responded with)\W{0,4}"
    r"|upstream_|^\W{0,2})"
    r"([45]\d\d)\b|\b([45]\d\d):? (?:bad|unauth|forbid|not found|too many|internal|service|gateway|client e|server e)",
    re.IGNORECASE,
)
_CAUSE_BY_STATUS = {status: finding.cause for status, finding in BY_STATUS.items()} | {
    401: "api_key_refused",
    529: "model_failed",
    **dict.fromkeys(range(300, 309), "redirected"),
}
# A probe sees these failures happen. In a scanner's file there is only a client library's wording of them.
_CLIENT = (
    W("", r"ENOTFOUND|EAI_AGAIN|getaddrinfo|name or service not known|no such host|UnknownHost", "dns_failed"),
    W("", r"ECONNREFUSED|connection ?refused|actively refused|connection attempts failed", "connection_refused"),
    W("", r"certificate has expired|CERT_HAS_EXPIRED", "tls_expired"),
    W("", r"certificate.verify.failed|self.signed cert|PKIX path|x509: ", "tls_untrusted"),
    W("", r"incomplete ?(chunked )?read|peer closed connection|ended prematurely|premature close", "stream_cut"),
    W("", r"gateway time-?out", "gateway_timeout"),
    W("", r"ETIMEDOUT|timed? ?out|deadline.exceeded", "timeout"),
    W("", r"ECONNRESET|socket hang up|connection ?(reset|aborted|error)|fetch failed|disconnected", "app_unavailable"),
    W("", r"bad gateway|(service|temporarily) unavailable|maintenance", "app_unavailable"),
    W("", r"\b(log|sign)[ -]?(in|on)\b", "login_wall"),
    W("", r"just a moment|you have been blocked|request (blocked|rejected)|checking your browser", "access_denied"),
    W("", r"content.?filter", "content_filtered"),
)


def named_in(text: str, prompt: str, *, status: int | None = None, otherwise: str = "app_error") -> str:
    if ours := [code for code in _OUR_ERROR.findall(text[:2000]) if code in CAUSES]:
        return str(ours[0])
    if status is None and (found := _STATUS.search(text[:2000])):
        status = int(found[1] or found[2])
    return _by_wording(said(status, text[:16_000], prompt), status, otherwise)


@lru_cache(maxsize=128)  # a scan meets the same few faults again and again
def _by_wording(words: str, status: int | None, otherwise: str) -> str:
    if finding := match((*INGRESS, *MODEL, *ROUTING, *(TOKEN if status in (None, 401, 403) else ())), words):
        return finding.cause
    if status and status != 500 and (cause := _CAUSE_BY_STATUS.get(status)):
        return cause
    finding = match((*_CLIENT, *APP), words)
    return finding.cause if finding else otherwise
