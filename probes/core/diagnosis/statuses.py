"""Rules for an error status from the target, or from something in front of it."""

import re

from probes.core.config import limits
from probes.core.diagnosis import claims, http
from probes.core.diagnosis.evidence import Evidence
from probes.core.diagnosis.finding import Finding, confirmed, likely
from probes.core.diagnosis.target_wordings import INGRESS, MODEL, ROUTING, TOKEN
from probes.core.diagnosis.wording import match, said_in
from probes.core.targets.clippy import PROMPT_UNITS
from probes.core.wire.exchange import Exchange

_BAD_BODY = likely("body_invalid").or_else("endpoint_wrong")
_APP_DOWN = likely("app_unavailable").or_else("app_error")
_BY_STATUS = http.BY_STATUS | {
    400: _BAD_BODY,
    402: likely("quota_exhausted").or_else("access_denied"),
    403: likely("access_denied").or_else("scope_missing"),
    404: likely("endpoint_wrong").or_else("route_missing"),
    405: likely("endpoint_wrong").or_else("route_missing"),
    410: likely("endpoint_wrong").or_else("conversation_not_found"),
    415: _BAD_BODY,
    421: likely("route_missing").or_else("tls_wrong_host"),
    422: _BAD_BODY,
    500: likely("app_error").or_else("app_unavailable"),
    501: likely("endpoint_wrong").or_else("app_error"),
    502: _APP_DOWN,
    503: likely("app_unavailable").or_else("rate_limited"),  # nginx limits rates with 503
    504: confirmed("gateway_timeout"),
    # Cloudflare's
    **dict.fromkeys((520, 521, 523, 525, 526, 530), _APP_DOWN),
    522: likely("app_unavailable").or_else("gateway_timeout"),
    524: confirmed("gateway_timeout"),
}
_MODEL_BY_STATUS = {
    401: confirmed("model_auth_failed"),
    429: likely("model_rate_limited").or_else("rate_limited"),
    500: likely("model_failed").or_else("app_error"),
}


def refusal(exchange: Exchange, evidence: Evidence) -> Finding:
    return _cause(exchange, evidence).after(*http.describe(exchange))


def _cause(exchange: Exchange, evidence: Evidence) -> Finding:
    status, text = exchange.status or 0, said_in(exchange, evidence.prompt)
    if status // 100 == 3:
        return http.redirect(exchange)
    if finding := match((*INGRESS, *ROUTING) if exchange.is_web_page else (*INGRESS, *MODEL, *ROUTING), text):
        return finding
    if evidence.profile == "openai" and exchange.fields and status in _MODEL_BY_STATUS:
        return _MODEL_BY_STATUS[status]
    if status == 429 and isinstance(exchange.fields.get("error"), dict):
        return likely("rate_limited").or_else("model_rate_limited")
    if status in (401, 403) and (finding := _credential(exchange, evidence, text)):
        return finding
    return _app(exchange, evidence, text) or _BY_STATUS.get(status, likely("unknown"))


def _credential(exchange: Exchange, evidence: Evidence, text: str) -> Finding | None:
    problems = claims.problems(evidence)
    if not exchange.is_web_page and (told := match(TOKEN, text)):
        return told.noting(*(line for it in problems if it.cause == told.cause for line in it.evidence))
    if http.asks_to_sign_in(exchange):
        return likely("login_wall").or_else("access_denied")
    if exchange.status == 403:  # Clippy never answers 403, so a token that is only suspect is no lead
        proven = [it for it in problems if it.proven and not exchange.is_web_page]
        return likely(proven[0].cause, *proven[0].evidence).or_else("access_denied") if proven else None

    if not exchange.credential_headers and (evidence.has_auth or not exchange.has_credential_outside_headers):
        return confirmed("token_not_sent", "No header of the request holds a credential.")
    if problems:
        first, *others = problems
        rivals = [it.cause for it in others] + ([] if first.proven else ["token_valid_but_rejected"])
        return first.noting(*(it.evidence[0] for it in others)).or_else(*rivals)
    if evidence.token and (evidence.token.jwt or evidence.has_auth):
        return claims.all_in_order(evidence, evidence.token)
    return likely("api_key_refused").or_else("token_not_sent")


def _app(exchange: Exchange, evidence: Evidence, text: str) -> Finding | None:
    """What Clippy's own answers mean, given the prompt."""
    error, units = exchange.fields.get("error"), limits.utf16_units(evidence.prompt)
    clippy = evidence.profile == "clippy" or "conversationId" in exchange.request_body
    if exchange.status in (400, 422):
        if clippy and units > PROMPT_UNITS:
            fact = f"The prompt has {units:,} UTF-16 units; Clippy takes {PROMPT_UNITS:,}."
            return confirmed("prompt_too_long", fact) if error == "invalid body" else likely("prompt_too_long", fact)
        if re.search(r"too.long|at most \d+ char|exceeds.{0,30}length", text, re.IGNORECASE):
            return likely("prompt_too_long", f"The prompt has {units:,} UTF-16 units.").or_else("body_invalid")
        if clippy and error == "invalid body":
            return confirmed("body_invalid", f"The prompt's length, {units:,}, is within Clippy's limit.")
    if exchange.status == 404:
        if (clippy and error == "not found") or re.search(
            r"(conversation|session|thread)\b.{0,60}not.found", text, re.IGNORECASE
        ):
            new = "" if evidence.continued else "The conversation's id was new, so it cannot be someone else's."
            return likely("conversation_not_found", new).or_else("endpoint_wrong")
        if not exchange.body.strip() and "envoy" in exchange.header("server").lower():
            return likely("route_missing").or_else("endpoint_wrong")
    if exchange.status == 500 and (odd := re.search("[\x00\ud800-\udfff]", evidence.prompt)):
        fact = f"The prompt has U+{ord(odd[0]):04X} at position {odd.start() + 1}."
        return likely("prompt_character_refused", fact).or_else("app_error")
    return None
