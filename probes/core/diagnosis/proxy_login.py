"""The rule for a proxy that wants a user and a password."""

from dataclasses import replace

from probes.core.config import proxy
from probes.core.diagnosis import http
from probes.core.diagnosis.evidence import Evidence
from probes.core.diagnosis.finding import Finding, confirmed
from probes.core.wire.exchange import Exchange


def refusal(exchange: Exchange, evidence: Evidence) -> Finding | None:
    if not evidence.proxy or exchange.bypassed_proxy or not (facts := _facts(exchange)):
        return None
    if evidence.has_proxy_password:
        summary = "The proxy refused its user name or password."
        fix = "Check the proxy's user name, and enter its password again. The proxy must accept Basic authentication."
    else:
        summary = "The proxy wants a user name and a password."
        fix = "Enter the proxy's user name and password in the connection settings."
    finding = confirmed("proxy_failed", *facts, f"This request goes to the proxy, {evidence.proxy}.")
    return replace(finding, summary=summary, fix=fix, setting=proxy.PASSWORD)


def _facts(exchange: Exchange) -> list[str]:
    """Tinyproxy answers a wrong password with 401, where the standard has 407."""
    if exchange.failure == "proxy_failed" and exchange.failure_message.startswith(("407", "401")):
        return [f"The proxy refused a tunnel for {exchange.line}: {exchange.failure_message}"]
    from_tinyproxy = exchange.status == 401 and 'realm="tinyproxy"' in exchange.header("www-authenticate").lower()
    return http.describe(exchange) if exchange.status == 407 or from_tinyproxy else []
