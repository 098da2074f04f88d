"""Matching a response against a table of vendors' wordings."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from probes.core.diagnosis.finding import Finding
from probes.core.text import excerpt, parse_json, string_leaves
from probes.core.wire.exchange import Exchange

_LENGTH = 16_000
_HEADERS = ("www-authenticate", "cf-mitigated", "x-amzn-errortype", "x-amzn-waf-action", "x-envoy-ratelimited")
# The RFC's own list of possibilities, which some providers repeat whatever the fault is.
_BOILERPLATE = re.compile(
    r"\(e\.g\.,? unknown client[^)]*\)|the provided authorization grant.{0,260}?another client"
    r"|the request is missing a required parameter, includes.{0,260}?malformed",
    re.IGNORECASE | re.DOTALL,
)


class Wording(NamedTuple):
    """`pattern` is searched in the status, some headers and the body's strings, whatever their case.

    A wording with `alternatives` gives a likely cause; one without proves it.
    """

    source: str
    pattern: str
    cause: str
    alternatives: str = ""
    why: str = ""  # where the words alone would not convince a reader


def said(status: int | None, body: str, prompt: str = "") -> str:
    """Return the text that wordings are matched against. An echo of the prompt is no evidence."""
    value = parse_json(body)
    if isinstance(value, dict | list):
        body = " ".join(f"{key}={text}" for key, text in string_leaves(value) if key not in ("input", "error_uri"))
    if len(prompt.strip()) > 8:
        body = body.replace(prompt.strip(), "")
    return f"{status} {_BOILERPLATE.sub('', ' '.join(body[:_LENGTH].split()))}".strip()


def said_in(exchange: Exchange, prompt: str = "") -> str:
    headers = [f"{name}={exchange.header(name)}" for name in _HEADERS if exchange.header(name)]
    return " ".join([said(exchange.status, exchange.body, prompt), *headers])


def match(table: Iterable[Wording], text: str) -> Finding | None:
    for row in table:
        if found := re.search(row.pattern, text, re.IGNORECASE):
            known = f"“{excerpt(found[0], 90)}” is {row.source} wording for this." if row.source else ""
            known = row.why or known
            return Finding(row.cause, not row.alternatives, (known,) if known else (), tuple(row.alternatives.split()))
    return None
