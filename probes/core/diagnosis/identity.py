"""Rules for the token request."""

from dataclasses import replace

from probes.core.diagnosis import http
from probes.core.diagnosis.evidence import Evidence
from probes.core.diagnosis.finding import Finding, confirmed, likely
from probes.core.diagnosis.identity_wordings import PHRASES, STANDARD, VENDORS
from probes.core.diagnosis.target_wordings import INGRESS
from probes.core.diagnosis.wording import match, said_in
from probes.core.wire.exchange import Exchange

_WRONG_URL = likely("auth_url_wrong").or_else("realm_unknown", "route_missing")
_BY_STATUS = http.BY_STATUS | {
    400: likely("token_request_malformed").or_else("auth_url_wrong"),
    401: likely("client_credentials_rejected").or_else("auth_method_unsupported", "auth_url_wrong"),
    403: likely("access_denied").or_else("auth_url_wrong"),
    404: _WRONG_URL,
    405: confirmed("auth_url_wrong"),
    415: likely("token_request_malformed").or_else("auth_url_wrong"),
    429: replace(confirmed("rate_limited"), hop="identity"),
}


def fault(exchange: Exchange, evidence: Evidence) -> Finding | None:
    if not (finding := _cause(exchange)):
        return None
    finding = finding.after(*http.describe(exchange))
    if finding.cause.startswith("client_") and evidence.padded_secrets:
        finding = finding.noting(f"{' and '.join(evidence.padded_secrets)} begins or ends with white space.")
    if evidence.discovered_url:
        found = f"This origin's discovery document gives the token endpoint as {evidence.discovered_url}"
        return replace(confirmed("auth_url_wrong", *finding.evidence, found), suggestion=evidence.discovered_url)
    return finding


def _cause(exchange: Exchange) -> Finding | None:
    status, fields = exchange.status or 0, exchange.fields
    oauth = "grant_type" in exchange.request_body
    refused = bool(exchange.reading.error) and not exchange.reading.error_is_doubtful
    if exchange.successful and not exchange.is_web_page and (fields.get("access_token") or not (oauth or refused)):
        return None
    if status // 100 == 3:
        moved = http.redirect(exchange)
        return likely("auth_url_wrong").or_else("login_wall") if _is_browser_endpoint(exchange) else moved

    text = said_in(exchange)
    tables = INGRESS if exchange.is_web_page or status >= 500 else (*VENDORS, *INGRESS, *PHRASES)
    if finding := match(tables, text) or (status not in (404, 405, 429) and match(STANDARD, text)):
        return finding
    if status in (401, 403) and exchange.is_web_page and http.asks_to_sign_in(exchange):
        return likely("login_wall").or_else("client_credentials_rejected", "auth_url_wrong")
    if status >= 500:
        return confirmed("identity_unavailable")
    if refused and not oauth:
        return likely("client_credentials_rejected").or_else("auth_url_wrong", "identity_unavailable")
    if exchange.successful or (status == 400 and exchange.is_web_page):
        return likely("auth_url_wrong", "The response holds no access_token.").or_else("login_wall")
    if status == 403 and "missing authentication token" in text.lower():
        return _WRONG_URL
    return _BY_STATUS.get(status, replace(likely("unknown"), hop="identity"))


def _is_browser_endpoint(exchange: Exchange) -> bool:
    return exchange.url.partition("?")[0].rstrip("/").endswith(("/auth", "/authorize"))
