"""Rules for a request that failed: with no response, or with an error status from whoever answered."""

import re
from dataclasses import replace
from urllib.parse import urljoin, urlsplit

from probes.core.config import limits, settings, values
from probes.core.diagnosis import claims
from probes.core.diagnosis.catalogue import CAUSES
from probes.core.diagnosis.evidence import Evidence, is_token_request
from probes.core.diagnosis.finding import Finding, confirmed, likely
from probes.core.diagnosis.wordings import INGRESS, MODEL, PHRASES, ROUTING, STANDARD, TOKEN, VENDORS, match, said_in
from probes.core.reader.faults import is_sign_in_page, seconds_in_retry_after
from probes.core.reader.values import json_object
from probes.core.targets import bundled
from probes.core.targets.target import Target
from probes.core.text import excerpt
from probes.core.wire.exchange import Exchange

# What HTTP itself says about a response, whoever sent it (RFC 9110).


_SIGN_IN = r"log-?[io]n|sign[-_]?in|/sso\b|saml|/oauth2?/|/auth(orize)?\b|/flows?/|cloudflareaccess|goauthentik"
_NAMED_SERVERS = ("nginx", "openresty", "envoy", "kong", "cloudflare", "awselb", "traefik", "apache", "caddy", "squid")

_BY_STATUS = {
    407: confirmed("proxy_failed"),
    408: likely("timeout").or_else("gateway_timeout"),
    413: confirmed("request_too_large"),
    414: confirmed("request_too_large"),
    426: likely("https_required").or_else("endpoint_wrong"),
    429: confirmed("rate_limited"),  # in a model server's envelope it is judged by `_MODEL_BY_STATUS` instead
    431: confirmed("request_too_large"),
    451: confirmed("access_denied"),
    511: confirmed("login_wall"),
}


def describe(exchange: Exchange) -> list[str]:
    """Return the plain facts of a response, as lines of evidence."""
    lines = [f"{exchange.line} answered {exchange.status}."]
    if exchange.is_web_page:
        title = re.search(r"<title>([^<]{1,120})", exchange.body, re.IGNORECASE)
        lines.append(f"The body is a web page{f', titled “{excerpt(title[1])}”' if title else ''}.")
    elif exchange.body.strip():
        lines.append(f"It said: {excerpt(exchange.body, 400)}")
    for name in ("WWW-Authenticate", "Retry-After", "Location"):
        if value := exchange.header(name.lower()):
            lines.append(f"{name}: {excerpt(value, 300)}")
    if any(name in (server := exchange.header("server")).lower() for name in _NAMED_SERVERS):
        lines.append(f"The response came from or through {excerpt(server, 40)}.")
    return lines


def redirect(exchange: Exchange) -> Finding:
    try:
        here, there = urlsplit(exchange.url), urlsplit(urljoin(exchange.url, exchange.header("location")))
    except ValueError:
        return confirmed("redirected")
    same_path = here.path.rstrip("/") == there.path.rstrip("/")
    if (here.scheme, there.scheme) == ("http", "https") and same_path:
        return confirmed("https_required") if here.hostname == there.hostname else confirmed("redirected")
    if not same_path and re.search(_SIGN_IN, there.geturl(), re.IGNORECASE):
        return likely("login_wall").or_else("redirected")
    return confirmed("redirected")


def cut(exchange: Exchange, *facts: str) -> Finding:
    """The cut is proven. Who made it is not: a proxy that gives up looks like an app that dies."""
    silence = (exchange.ended or 0) - (exchange.last_text or exchange.ended or 0)
    if silence < 1000:
        return confirmed("stream_cut", *facts, "The response does not show whether the app or a proxy ended it.")
    idle = f"It had been silent for {silence / 1000:.0f} s, which suggests a proxy's idle time-out."
    return confirmed("stream_cut", *facts, idle).or_else("gateway_timeout")


def asks_to_sign_in(exchange: Exchange) -> bool:
    if exchange.header("www-authenticate").lower().startswith(("basic", "negotiate")) and not exchange.fields:
        return True
    return exchange.is_web_page and is_sign_in_page(exchange.body)


def retry_after(exchange: Exchange) -> float | None:
    return seconds_in_retry_after(exchange.header("retry-after"))


# Rules for a request that got no response, or only part of one.


def connection_failure(exchange: Exchange, evidence: Evidence) -> Finding:
    kind, fact = exchange.failure, f"{exchange.line} failed: {exchange.failure_message}"
    if evidence.proxy and kind in ("dns_failed", "connection_refused"):
        if exchange.bypassed_proxy:
            return confirmed(kind, fact, "The script made this request with a client of its own, which has no proxy.")
        return confirmed("proxy_failed", fact, f"This request goes to the proxy, {evidence.proxy}.")
    if kind == "tls_handshake_failed" and evidence.asks_for_certificate:
        asked = "In a second handshake, the server asked for a client certificate."
        return likely("tls_client_cert_required", fact, asked).or_else("tls_client_cert_refused", kind)
    if kind == "tls_client_cert_refused" and values.CLIENT_CERT not in evidence.secret_names:
        return likely("tls_client_cert_required", fact, f"There is no secret {values.CLIENT_CERT}.").or_else(kind)
    if kind == "tls_untrusted" and (values.CA_BUNDLE in evidence.vars or values.CLIENT_CERT in evidence.secret_names):
        fix = (
            f"Paste the private CA's certificate into the var {values.CA_BUNDLE}, "
            "or make the server send its whole chain."
        )
        return replace(confirmed(kind, fact), setting=f"vars.{values.CA_BUNDLE}", fix=fix)
    if kind == "timeout":
        return timeout(exchange, evidence).after(fact)
    if kind == "bad_request" and evidence.padded_secrets:
        name = evidence.padded_secrets[0]
        padded = likely("config_incomplete", fact, f"{name} begins or ends with white space, such as a line break.")
        return replace(padded, setting=f"secrets.{name}")
    if kind == "bad_request":
        return likely("config_incomplete", fact, "A URL or header value cannot be sent.").or_else("adapter_crashed")
    if kind != "dropped":
        step = "This is the request to the identity provider." if is_token_request(exchange) else ""
        return confirmed(kind if kind in CAUSES else "unknown", fact, step)
    if evidence.speaks_tls:
        return confirmed("scheme_mismatch", fact, "The same port answers a TLS handshake.")
    if is_token_request(exchange):
        return likely("identity_unavailable", fact).or_else("access_denied")
    if exchange.status is None:
        return likely("app_unavailable", fact, "The connection closed before any response.").or_else("stream_cut")
    return cut(exchange, fact, f"The connection dropped after {exchange.size:,} bytes of the response.")


def timeout(exchange: Exchange, evidence: Evidence) -> Finding:
    if exchange.status is not None:
        stage = f"had sent {exchange.size:,} bytes and had not finished"
    else:
        stage = "never connected" if exchange.connected is None else "connected, and got no response"
    finding = confirmed("timeout", f"{exchange.line} {stage}.", evidence.ending.message)
    return replace(finding, hop="identity") if is_token_request(exchange) else finding


# The rule for a proxy that wants a user and a password.


def proxy_refusal(exchange: Exchange, evidence: Evidence) -> Finding | None:
    if not evidence.proxy or exchange.bypassed_proxy or not (facts := _proxy_facts(exchange)):
        return None
    if evidence.has_proxy_password:
        summary = "The proxy refused its user name or password."
        fix = "Check the proxy's user name, and enter its password again. The proxy must accept Basic authentication."
    else:
        summary = "The proxy wants a user name and a password."
        fix = "Enter the proxy's user name and password in the connection settings."
    finding = confirmed("proxy_failed", *facts, f"This request goes to the proxy, {evidence.proxy}.")
    return replace(finding, summary=summary, fix=fix, setting=settings.PROXY_PASSWORD)


def _proxy_facts(exchange: Exchange) -> list[str]:
    """Tinyproxy answers a wrong password with 401, where the standard has 407."""
    if exchange.failure == "proxy_failed" and exchange.failure_message.startswith(("407", "401")):
        return [f"The proxy refused a tunnel for {exchange.line}: {exchange.failure_message}"]
    from_tinyproxy = exchange.status == 401 and 'realm="tinyproxy"' in exchange.header("www-authenticate").lower()
    return describe(exchange) if exchange.status == 407 or from_tinyproxy else []


# Rules for the token request.


_WRONG_URL = likely("auth_url_wrong").or_else("realm_unknown", "route_missing")
_TOKEN_BY_STATUS = _BY_STATUS | {
    400: likely("token_request_malformed").or_else("auth_url_wrong"),
    401: likely("client_credentials_rejected").or_else("auth_method_unsupported", "auth_url_wrong"),
    403: likely("access_denied").or_else("auth_url_wrong"),
    404: _WRONG_URL,
    405: confirmed("auth_url_wrong"),
    415: likely("token_request_malformed").or_else("auth_url_wrong"),
    429: replace(confirmed("rate_limited"), hop="identity"),
}
_LOGIN_REFUSED = replace(
    likely("client_credentials_rejected").or_else("token_request_malformed", "auth_url_wrong"),
    summary="The account's name or password was refused.",
    fix="Enter both again, and check that they sign in on the app's own page.",
    setting="secrets.password",
)


def token_refusal(exchange: Exchange, evidence: Evidence) -> Finding | None:
    if not (finding := _token_cause(exchange)):
        return None
    finding = finding.after(*describe(exchange))
    if finding.cause.startswith("client_") and evidence.padded_secrets:
        finding = finding.noting(f"{' and '.join(evidence.padded_secrets)} begins or ends with white space.")
    if evidence.discovered_url:
        found = f"This origin's discovery document gives the token endpoint as {evidence.discovered_url}"
        return replace(confirmed("auth_url_wrong", *finding.evidence, found), suggestion=evidence.discovered_url)
    return finding


def _token_cause(exchange: Exchange) -> Finding | None:
    status, fields = exchange.status or 0, exchange.fields
    oauth = "grant_type" in exchange.request_body
    refused = bool(exchange.reading.error) and not exchange.reading.error_is_doubtful
    if exchange.successful and not exchange.is_web_page and (fields.get("access_token") or not (oauth or refused)):
        return None
    if status // 100 == 3:
        moved = redirect(exchange)
        return likely("auth_url_wrong").or_else("login_wall") if _is_browser_endpoint(exchange) else moved

    text = said_in(exchange)
    tables = INGRESS if exchange.is_web_page or status >= 500 else (*VENDORS, *INGRESS, *PHRASES)
    if finding := match(tables, text) or (status not in (404, 405, 429) and match(STANDARD, text)):
        return finding
    if status in (401, 403) and exchange.is_web_page and asks_to_sign_in(exchange):
        return likely("login_wall").or_else("client_credentials_rejected", "auth_url_wrong")
    if status >= 500:
        return confirmed("identity_unavailable")
    if status in (400, 401) and fields and not oauth and "password" in exchange.request_body:
        return _LOGIN_REFUSED
    if refused and not oauth:
        return likely("client_credentials_rejected").or_else("auth_url_wrong", "identity_unavailable")
    if exchange.successful or (status == 400 and exchange.is_web_page):
        return likely("auth_url_wrong", "The response holds no access_token.").or_else("login_wall")
    if status == 403 and "missing authentication token" in text.lower():
        return _WRONG_URL
    return _TOKEN_BY_STATUS.get(status, replace(likely("unknown"), hop="identity"))


def _is_browser_endpoint(exchange: Exchange) -> bool:
    return exchange.url.partition("?")[0].rstrip("/").endswith(("/auth", "/authorize"))


# Rules for an error status from the target, or from something in front of it.


_BAD_BODY = likely("body_invalid").or_else("endpoint_wrong")
_APP_DOWN = likely("app_unavailable").or_else("app_error")
TARGET_BY_STATUS = _BY_STATUS | {
    400: _BAD_BODY,
    402: likely("quota_exhausted").or_else("access_denied"),
    403: likely("access_denied").or_else("scope_missing"),
    404: likely("endpoint_wrong").or_else("route_missing"),
    405: likely("endpoint_wrong").or_else("route_missing"),
    406: confirmed("accept_refused"),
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


def target_refusal(exchange: Exchange, evidence: Evidence) -> Finding:
    finding = _target_cause(exchange, evidence).after(*describe(exchange))
    is_unexplained = finding.cause == "token_valid_but_rejected" and not finding.proven
    return claims.unchecked_first(finding, evidence) if is_unexplained else finding


def _target_cause(exchange: Exchange, evidence: Evidence) -> Finding:
    status, text = exchange.status or 0, said_in(exchange, evidence.prompt)
    if status // 100 == 3:
        return redirect(exchange)
    if finding := match((*INGRESS, *ROUTING) if exchange.is_web_page else (*INGRESS, *MODEL, *ROUTING), text):
        return finding
    if evidence.target.serves_model and exchange.fields and status in _MODEL_BY_STATUS:
        return _MODEL_BY_STATUS[status]
    if status == 429 and isinstance(exchange.fields.get("error"), dict):
        return likely("rate_limited").or_else("model_rate_limited")
    if status in (401, 403) and (finding := _credential(exchange, evidence, text)):
        return finding
    return _app(exchange, evidence, text) or TARGET_BY_STATUS.get(status, likely("unknown"))


def _credential(exchange: Exchange, evidence: Evidence, text: str) -> Finding | None:
    problems = claims.problems(evidence)
    if not exchange.is_web_page and (told := match(TOKEN, text)):
        return told.noting(*(line for problem in problems if problem.cause == told.cause for line in problem.evidence))
    if asks_to_sign_in(exchange):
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
    if evidence.token and (evidence.token.jwt or (evidence.has_auth and not evidence.token_is_stored)):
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
