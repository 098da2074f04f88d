"""Rules for an error that came under a success status: in a frame, in an envelope, or as a WebSocket's close code."""

import re

from probes.core.diagnosis.evidence import Evidence
from probes.core.diagnosis.finding import Finding, confirmed, likely
from probes.core.diagnosis.target_wordings import APP, GUARDRAIL, MODEL, TOKEN
from probes.core.diagnosis.wording import match, said
from probes.core.text import excerpt, json_object
from probes.core.wire.dialects import envelopes
from probes.core.wire.dialects.registry import DIALECTS
from probes.core.wire.exchange import Exchange

_LONG_PROMPT = 2_000
_BY_UPSTREAM_STATUS = {
    401: confirmed("model_auth_failed"),
    402: likely("quota_exhausted").or_else("model_failed"),
    403: likely("model_auth_failed").or_else("content_filtered"),
    404: confirmed("model_not_found"),
    413: likely("context_exceeded").or_else("request_too_large"),
    429: confirmed("model_rate_limited"),
    446: confirmed("content_filtered"),
}
_BAD_REQUEST = likely("body_invalid").or_else("app_error")
_REFUSED = likely("api_key_refused").or_else("token_expired", "token_not_sent")
_BY_APP_STATUS = {
    400: _BAD_REQUEST,
    401: _REFUSED,
    402: likely("quota_exhausted").or_else("access_denied"),
    403: likely("access_denied").or_else("api_key_refused"),
    404: likely("endpoint_wrong").or_else("conversation_not_found"),
    413: confirmed("request_too_large"),
    422: _BAD_REQUEST,
    429: likely("rate_limited").or_else("model_rate_limited"),
    446: confirmed("content_filtered"),
    **dict.fromkeys((502, 503), likely("app_unavailable").or_else("model_failed")),
    504: likely("gateway_timeout").or_else("model_failed"),
}
_APP_FAILED = likely("app_error").or_else("model_failed")
# RFC 6455, section 7.4, and IANA's registry.
_TIDY_CLOSE_CODES = (1000, 1005)
_BY_CLOSE_CODE = {
    1001: likely("stream_cut").or_else("app_unavailable"),
    **dict.fromkeys((1002, 1003, 1007), _BAD_REQUEST),
    1008: likely("access_denied").or_else("api_key_refused", "content_filtered"),
    1009: confirmed("request_too_large"),
    1011: confirmed("app_error"),
    **dict.fromkeys((1012, 1014), likely("app_unavailable").or_else("app_error")),
    1013: likely("app_unavailable").or_else("rate_limited"),
    **dict.fromkeys((3000, 4001), _REFUSED),
    3003: _BY_APP_STATUS[403],
}
_APP_CLOSE_CODES = 4000  # apps commonly add an HTTP status to this


def error(exchange: Exchange, evidence: Evidence) -> Finding:
    data = exchange.reading.error
    status = upstream_status(data)
    text = said(status, data, evidence.prompt)
    dialect = DIALECTS.get(exchange.reading.dialect)
    from_model = (dialect and dialect.from_model) or "upstream_" in str(json_object(data).get("code"))
    if from_model:
        finding = match((GUARDRAIL, *MODEL), text) or _model_error(status, text, evidence)
    else:
        finding = match((GUARDRAIL, *MODEL), text) or _app_error(status, text) or _APP_FAILED
    where = "The stream has an error event" if exchange.reading.streamed else "Its body reports a failure"
    behind = f"The model server answered {status}." if status and from_model else ""
    return finding.after(f"{exchange.line} answered {exchange.status}.", f"{where}: {excerpt(data, 300)}", behind)


def closing(exchange: Exchange, evidence: Evidence) -> Finding | None:
    """Return what is wrong with the way that the server closed a WebSocket, if anything."""
    code, reason = exchange.close_code, exchange.close_reason
    if code is None or code in _TIDY_CLOSE_CODES:
        return None
    text = said(None, reason, evidence.prompt)
    finding = match(MODEL, text) or _app_error(code - _APP_CLOSE_CODES, text) or _BY_CLOSE_CODE.get(code, _APP_FAILED)
    why = f": {excerpt(reason)}" if reason else "."
    return finding.after(f"{exchange.url} closed the WebSocket with code {code}{why}")


def upstream_status(error: str) -> int | None:
    """Return the HTTP status that an error frame or envelope names."""
    outer = json_object(error)
    for fields in (outer.get("error"), outer):
        named = envelopes.folded(fields) if isinstance(fields, dict) else {}
        for name in ("code", "statuscode", "status"):
            if found := re.fullmatch(r"(?:upstream_)?([45][0-9][0-9])", str(named.get(name))):
                return int(found[1])
    return None


def _model_error(status: int | None, text: str, evidence: Evidence) -> Finding:
    if status in (400, 422):
        if evidence.continued or len(evidence.prompt) > _LONG_PROMPT:
            return likely("context_exceeded").or_else("model_failed", "content_filtered")
        return likely("model_failed").or_else("context_exceeded", "content_filtered")
    if status:
        return _BY_UPSTREAM_STATUS.get(status, confirmed("model_failed"))
    return match(APP, text) or likely("model_failed").or_else("app_error")


def _app_error(status: int | None, text: str) -> Finding | None:
    return match((*TOKEN, *APP), text) or _BY_APP_STATUS.get(status or 0)
