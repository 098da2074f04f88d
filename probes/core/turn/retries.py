"""When an attempt is tried again, and after how long."""

from dataclasses import dataclass

from probes.core.diagnosis.evidence import SIGNALS, End, Evidence, is_token_request
from probes.core.diagnosis.request_rules import retry_after
from probes.core.diagnosis.verdict import Outcome, Verdict
from probes.core.reader.faults import status_named_in

FIRST_WAIT = 2.0
LONGEST_TOTAL_WAIT = 45.0
_RATE_LIMITS = ("rate_limited", "model_rate_limited")
_LASTING = ("quota_exhausted", "scheme_mismatch", "access_denied", "route_missing", "proxy_failed")


@dataclass(frozen=True)
class Retry:
    wait: float
    renew: bool = False


class Retries:
    def __init__(self, attempts: int) -> None:
        self._left = attempts - 1
        self._backoff = FIRST_WAIT
        self._waited = 0.0
        self._renewed = False

    def after(self, evidence: Evidence, verdict: Verdict, seconds_left: float) -> Retry | None:
        ending = evidence.ending
        # The platform retries on a signal, and on a network failure outside Pattern B.
        asked = ending.kind in SIGNALS or (ending.kind is End.NETWORK and ending.hook != "call_target")
        if verdict.outcome is not Outcome.ERROR or not asked:
            return None
        if any(exchange.reading.tool_calls for exchange in evidence.exchanges):
            return None  # the tool would be called a second time
        if ending.kind is End.AUTH_ERROR and _token_refused(evidence, verdict):
            retry, self._renewed = None if self._renewed else Retry(0, renew=True), True
            return retry
        if not self._left or not _transient(evidence, verdict):
            return None
        hints = (ending.retry_after, retry_after(verdict.main) if verdict.main else None, self._backoff)
        wait = max(0.0, next(hint for hint in hints if hint is not None))
        if self._waited + wait > LONGEST_TOTAL_WAIT or wait >= seconds_left:
            return None
        self._left, self._backoff, self._waited = self._left - 1, self._backoff * 2, self._waited + wait
        return Retry(wait)


def _token_refused(evidence: Evidence, verdict: Verdict) -> bool:
    if not (verdict.on_wire and (main := verdict.main)):
        return True
    if verdict.finding and verdict.finding.cause == "proxy_failed":
        return False
    return evidence.has_auth and main.refuses_session and not is_token_request(main)


def _transient(evidence: Evidence, verdict: Verdict) -> bool:
    main, cause = verdict.main, verdict.finding.cause if verdict.finding else ""
    if cause in _LASTING:
        return False
    if not (verdict.on_wire and main):
        return evidence.ending.kind in (End.RATE_LIMITED, End.TARGET_ERROR)
    gateway = (status_named_in(main.reading.error) or main.status) in (502, 503, 504)
    return gateway or main.failure == "dropped" or cause in (*_RATE_LIMITS, "stream_cut")
