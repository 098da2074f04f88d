"""Rules for a request that got no response, or only part of one."""

from dataclasses import replace

from probes.core.config import pem
from probes.core.diagnosis import http
from probes.core.diagnosis.catalogue import CAUSES
from probes.core.diagnosis.evidence import Evidence
from probes.core.diagnosis.finding import Finding, confirmed, likely
from probes.core.diagnosis.main_exchange import is_token_request
from probes.core.wire.exchange import Exchange


def failure(exchange: Exchange, evidence: Evidence) -> Finding:
    kind, fact = exchange.failure, f"{exchange.line} failed: {exchange.failure_message}"
    if evidence.proxy and kind in ("dns_failed", "connection_refused"):
        if exchange.bypassed_proxy:
            return confirmed(kind, fact, "The script made this request with a client of its own, which has no proxy.")
        return confirmed("proxy_failed", fact, f"This request goes to the proxy, {evidence.proxy}.")
    if kind == "tls_handshake_failed" and evidence.asks_for_certificate:
        asked = "In a second handshake, the server asked for a client certificate."
        return likely("tls_client_cert_required", fact, asked).or_else("tls_client_cert_refused", kind)
    if kind == "tls_client_cert_refused" and pem.CERTIFICATE not in evidence.secret_names:
        return likely("tls_client_cert_required", fact, f"There is no secret {pem.CERTIFICATE}.").or_else(kind)
    if kind == "tls_untrusted" and (pem.CA_BUNDLE in evidence.vars or pem.CERTIFICATE in evidence.secret_names):
        fix = (
            f"Paste the private CA's certificate into the var {pem.CA_BUNDLE}, or make the server send its whole chain."
        )
        return replace(confirmed(kind, fact), setting=f"vars.{pem.CA_BUNDLE}", fix=fix)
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
    return http.cut(exchange, fact, f"The connection dropped after {exchange.size:,} bytes of the response.")


def timeout(exchange: Exchange, evidence: Evidence) -> Finding:
    if exchange.status is not None:
        stage = f"had sent {exchange.size:,} bytes and had not finished"
    else:
        stage = "never connected" if exchange.connected is None else "connected, and got no response"
    finding = confirmed("timeout", f"{exchange.line} {stage}.", evidence.ending.message)
    return replace(finding, hop="identity") if is_token_request(exchange) else finding
