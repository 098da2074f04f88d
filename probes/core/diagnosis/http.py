"""What HTTP itself says about a response, whoever sent it (RFC 9110)."""

import re
import time
from urllib.parse import urljoin, urlsplit

from probes.core.diagnosis.finding import Finding, confirmed, likely
from probes.core.text import excerpt
from probes.core.wire.exchange import Exchange

_SIGN_IN = r"log-?[io]n|sign[-_]?in|/sso\b|saml|/oauth2?/|/auth(orize)?\b|/flows?/|cloudflareaccess|goauthentik"
_SIGN_IN_PAGE = r"type=[\"']?password|<title>[^<]{0,80}(log ?in|sign[ -]?in)"
_NAMED_SERVERS = ("nginx", "openresty", "envoy", "kong", "cloudflare", "awselb", "traefik", "apache", "caddy", "squid")

BY_STATUS = {
    407: confirmed("proxy_failed"),
    408: likely("timeout").or_else("gateway_timeout"),
    413: confirmed("request_too_large"),
    414: confirmed("request_too_large"),
    426: likely("https_required").or_else("endpoint_wrong"),
    429: confirmed("rate_limited"),  # in a model server's envelope it is judged by `target` instead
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
    return exchange.is_web_page and bool(re.search(_SIGN_IN_PAGE, exchange.body, re.IGNORECASE))


def retry_after(exchange: Exchange) -> float | None:
    return seconds_in_retry_after(exchange.header("retry-after"))


def seconds_in_retry_after(header: str) -> float | None:
    if not (value := header.strip()):
        return None
    if value.isdecimal():
        return float(value)
    import email.utils  # slow to import, and seldom needed

    try:
        return email.utils.parsedate_to_datetime(value).timestamp() - time.time()
    except (ValueError, OverflowError):
        return None
