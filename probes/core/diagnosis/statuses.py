"""Rules for an error status from the target, or from something in front of it."""

import re

from probes.core.config import limits
from probes.core.diagnosis import claims, http
from probes.core.diagnosis.evidence import Evidence
from probes.core.diagnosis.finding import Finding, confirmed, likely
from probes.core.diagnosis.target_wordings import INGRESS, MODEL, ROUTING, TOKEN
from probes.core.diagnosis.wording import match, said_in
from probes.core.targets import bundled
from probes.core.targets.target import Target
from probes.core.text import json_object
from probes.core.wire.exchange import Exchange

_BAD_BODY = likely("body_invalid").or_else("endpoint_wrong")
_APP_DOWN = likely("app_unavailable").or_else("app_error")
BY_STATUS = http.BY_STATUS | {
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
    finding = _cause(exchange, evidence).after(*http.describe(exchange))
    is_unexplained = finding.cause == "token_valid_but_rejected" and not finding.proven
    return claims.unchecked_first(finding, evidence) if is_unexplained else finding


def _cause(exchange: Exchange, evidence: Evidence) -> Finding:
    status, text = exchange.status or 0, said_in(exchange, evidence.prompt)
    if status // 100 == 3:
        return http.redirect(exchange)
    if finding := match((*INGRESS, *ROUTING) if exchange.is_web_page else (*INGRESS, *MODEL, *ROUTING), text):
        return finding
    if evidence.target.serves_model and exchange.fields and status in _MODEL_BY_STATUS:
        return _MODEL_BY_STATUS[status]
    if status == 429 and isinstance(exchange.fields.get("error"), dict):
        return likely("rate_limited").or_else("model_rate_limited")
    if status in (401, 403) and (finding := _credential(exchange, evidence, text)):
        return finding
    return _app(exchange, evidence, text) or BY_STATUS.get(status, likely("unknown"))


def _credential(exchange: Exchange, evidence: Evidence, text: str) -> Finding | None:
    problems = claims.problems(evidence)
    if not exchange.is_web_page and (told := match(TOKEN, text)):
        return told.noting(*(line for problem in problems if problem.cause == told.cause for line in problem.evidence))
    if http.asks_to_sign_in(exchange):
        return likely("login_wall").or_else("access_denied")
    if exchange.status == 403:  # a policy is the usual reason, so a token that is only suspect is no lead
        proven = [problem for problem in problems if problem.proven and not exchange.is_web_page]
        return likely(proven[0].cause, *proven[0].evidence).or_else("access_denied") if proven else None

    if not exchange.credential_headers and (evidence.has_auth or not exchange.has_credential_outside_headers):
        return confirmed("token_not_sent", "No header of the request holds a credential.")
    if problems:
        first, *others = problems
        rivals = [other.cause for other in others] + ([] if first.proven else ["token_valid_but_rejected"])
        return first.noting(*(other.evidence[0] for other in others)).or_else(*rivals)
    if evidence.token and (evidence.token.jwt or evidence.has_auth):
        return claims.all_in_order(evidence, evidence.token)
    return likely("api_key_refused").or_else("token_not_sent")


def _app(exchange: Exchange, evidence: Evidence, text: str) -> Finding | None:
    """What the app's own answer means, given the prompt."""
    target, units = _target_of(exchange, evidence), limits.utf16_units(evidence.prompt)
    known = target.errors.get((exchange.status or 0, str(exchange.fields.get("error"))))
    if exchange.status in (400, 422):
        if target.prompt_units and units > target.prompt_units:
            fact = f"The prompt has {units:,} UTF-16 units; {target.title} takes {target.prompt_units:,}."
            return Finding("prompt_too_long", bool(known), (fact,))
        if re.search(r"too.long|at most \d+ char|exceeds.{0,30}length", text, re.IGNORECASE):
            return likely("prompt_too_long", f"The prompt has {units:,} UTF-16 units.").or_else("body_invalid")
        if known:
            return confirmed(known, f"The prompt's length, {units:,}, is within {target.title}'s limit.")
    if exchange.status == 404:
        if known or re.search(r"(conversation|session|thread)\b.{0,60}not.(found|exist)", text, re.IGNORECASE):
            new = "" if evidence.continued else "The conversation's id was new, so it cannot be someone else's."
            return likely(known or "conversation_not_found", new).or_else("endpoint_wrong")
        if not exchange.body.strip() and "envoy" in exchange.header("server").lower():
            return likely("route_missing").or_else("endpoint_wrong")
    if exchange.status == 500 and (odd := re.search("[\x00\ud800-\udfff]", evidence.prompt)):
        fact = f"The prompt has U+{ord(odd[0]):04X} at position {odd.start() + 1}."
        return likely("prompt_character_refused", fact).or_else("app_error")
    return None


def _target_of(exchange: Exchange, evidence: Evidence) -> Target:
    """An uploaded script can talk to a bundled target: then both its request and the error are that target's."""
    error = exchange.status or 0, str(exchange.fields.get("error"))
    for target in bundled.TARGETS.values():
        if error in target.errors and json_object(exchange.request_body).keys() == target.request_fields:
            return target
    return evidence.target
