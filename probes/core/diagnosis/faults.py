"""The way in to the rules: is there a fault in this exchange, and at which step?"""

from dataclasses import replace

from probes.core.diagnosis import reply_rules, request_rules
from probes.core.diagnosis.catalogue import CAUSES
from probes.core.diagnosis.evidence import End, Evidence, Finding, is_token_request
from probes.core.wire.exchange import Exchange, State

_ABOUT_THE_URL = (
    *("dns_failed", "connection_refused", "destination_refused", "scheme_mismatch", "https_required"),
    *("tls_wrong_host", "redirected", "route_missing", "endpoint_wrong", "auth_url_wrong"),
)


def fault(exchange: Exchange, evidence: Evidence) -> Finding | None:
    finding = _find(exchange, evidence)
    if finding and finding.cause in _ABOUT_THE_URL:
        finding = replace(finding, setting=_url_setting(exchange, evidence) or CAUSES[finding.cause].setting)
    uncaught = evidence.ending.kind is End.NETWORK or (evidence.ending.kind is End.CRASHED and exchange.is_websocket)
    if finding and uncaught and evidence.ending.hook == "call_target":
        return finding.noting("call_target did not catch this, so the platform would report an adapter error.")
    return finding


def _find(exchange: Exchange, evidence: Evidence) -> Finding | None:
    if finding := request_rules.proxy_refusal(exchange, evidence):
        return finding
    if exchange.status is None or exchange.successful:
        if exchange.state is State.OPEN and evidence.ending.kind is End.WAITING_AT_DEADLINE:
            return request_rules.timeout(exchange, evidence)
        if exchange.failure and not reply_rules.reported_fault(exchange, evidence) and not _outlived_reply(exchange):
            return request_rules.failure(exchange, evidence)
        if exchange.status is None:
            return None
    if is_token_request(exchange):
        return request_rules.fault(exchange, evidence)
    return reply_rules.fault(exchange, evidence) if exchange.successful else request_rules.refusal(exchange, evidence)


def _outlived_reply(exchange: Exchange) -> bool:
    """Servers often drop a WebSocket, rather than close it, once they have said that the reply is over."""
    return exchange.is_websocket and exchange.reading.finished


def _url_setting(exchange: Exchange, evidence: Evidence) -> str:
    """Return the var that the request's URL was made from."""
    url = exchange.url.lower()
    fits = [
        name for name, value in evidence.vars.items() if "://" in value and url.startswith(value.lower().rstrip("/"))
    ]
    return f"vars.{max(fits, key=lambda name: len(evidence.vars[name]))}" if fits else ""
