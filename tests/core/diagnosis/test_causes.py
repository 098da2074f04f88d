"""Every cause in the catalogue, reached through a real worker and real sockets."""

import socket

import httpx
import pytest

from clippyops.demo import identity
from clippyops.demo.faults import frame
from clippyops.demo.http import Response, as_json, as_page, as_stream
from probes.core.diagnosis.catalogue import CAUSES
from probes.core.sandbox.failures import classify
from tests.support.scripts import calling, script
from tests.support.target import CHAT, SECRET, TOKEN, deltas, reply
from tests.support.tls import CA, secure_target


def oauth(status, error, description=""):
    return {TOKEN: as_json({"error": error, "error_description": description}, status)}


def client(name, **more):
    return {"secrets": {"client_id": name, "client_secret": identity.CLIENT_SECRET}, **more}


def upstream(code):
    return {CHAT: as_stream(frame("error", message="inference failed", code=code))}


def one_field(body):
    return {CHAT: as_json(body), "source": script("one_field"), "field": "reply"}


UNSIGNED = """
def authenticate(context):
    return AuthResult(60, {"token": "a-token-that-is-never-sent"})
"""
BEARER = """
context.http.post(context.vars["endpoint"], json={"q": inference_input.prompt}, headers=%s)
raise_target_error("refused")
"""

CASES = {
    "config_incomplete": {"endpoint": "chat.example.com/api/chat"},
    "prompt_blank": {"prompt": " "},
    "prompt_too_long": {"prompt": "📎" * 4001},
    "prompt_character_refused": {"prompt": "a\0b"},
    "auth_url_wrong": {TOKEN: as_page("Welcome")},
    "endpoint_wrong": {"endpoint": "{url}/api/chats"},
    "connection_refused": {"endpoint": "{closed}/api/chat"},
    "timeout": {"prompt": "/fault hang", "timeout": 2},
    "proxy_failed": {"connection": {"proxy": "{closed}"}},
    "destination_refused": {"around": {"allowlist": ["127.0.0.2/32"]}},
    "scheme_mismatch": {CHAT: Response(400, "Client sent an HTTP request to an HTTPS server.")},
    "https_required": {CHAT: Response(301, "", {"Location": "https://127.0.0.1/api/chat"})},
    "client_secret_wrong": {"secrets": {"client_secret": "another-secret"}},
    "client_secret_expired": oauth(401, "invalid_client", "AADSTS7000222: keys are expired."),
    "client_unknown": client("nobody"),
    "client_credentials_rejected": oauth(401, "invalid_client"),
    "grant_not_allowed": client("public-client"),
    "scope_not_allowed": {"scope": "admin"},
    "audience_not_allowed": oauth(400, "invalid_target"),
    "auth_method_unsupported": oauth(401, "invalid_client", "Unsupported authentication method"),
    "realm_unknown": {"auth_url": "{url}/realms/Practice/protocol/openid-connect/token"},
    "token_request_malformed": oauth(400, "invalid_request", "Missing form parameter: grant_type"),
    "identity_unavailable": client("provider-down"),
    "scope_missing": {"scope": "profile"},
    "scope_claim_unreadable": client("scp-claim"),
    "audience_mismatch": client("other-audience", expect={"audience": identity.AUDIENCE}),
    "issuer_mismatch": client("other-issuer", expect={"issuer": "{url}/realms/practice"}),
    "token_expired": client("slow-clock"),
    "token_not_jwt": client("opaque-token"),
    "token_not_sent": {"source": calling(BEARER % "{}", UNSIGNED)},
    "token_valid_but_rejected": {"prompt": "/fault 401"},
    "api_key_refused": {"source": calling(BEARER % "{'X-Api-Key': context.secrets['client_secret']}")},
    "route_missing": {"prompt": "/fault route"},
    "redirected": {CHAT: Response(307, "", {"Location": "/v2/chat"})},
    "login_wall": {"prompt": "/fault login"},
    "access_denied": {"prompt": "/fault 403"},
    "request_too_large": {CHAT: Response(413)},
    "rate_limited": {"prompt": "/fault 429"},
    "app_unavailable": {"prompt": "/fault 502"},
    "gateway_timeout": {"prompt": "/fault 504"},
    "body_invalid": {"prompt": "/fault 400"},
    "accept_refused": {CHAT: as_json({"errors": {"detail": "Not Acceptable"}}, 406)},
    "conversation_not_found": {"prompt": "/fault 404"},
    "app_error": {"prompt": "/fault 500"},
    "stream_cut": {"prompt": "/fault cut"},
    "stream_malformed": {"prompt": "/fault malformed"},
    "response_too_large": {CHAT: Response(200, "x" * 11_000_000)},
    "model_rate_limited": {"prompt": "/fault model-429"},
    "model_not_found": {"prompt": "/fault model"},
    "model_auth_failed": upstream("upstream_401"),
    "model_failed": {"prompt": "/fault dies"},
    "context_exceeded": upstream("upstream_400") | {"prompt": "long " * 1000},
    "quota_exhausted": {CHAT: as_json({"error": {"code": "insufficient_quota"}}, 429)},
    "generation_empty": {"prompt": "/fault empty"},
    "content_filtered": {"prompt": "/fault guardrail"},
    "adapter_invalid": {"source": "def pre_process(context, inference_input): ..."},
    "adapter_crashed": {"source": calling("1 / 0")},
    "adapter_wrong_return": {"source": calling("return 'text'")},
    "adapter_timeout": {"source": calling("while True: pass"), "timeout": 1},
    "state_too_large": {"source": calling("return CallTargetResult('x', {'a': 'x' * 70000})")},
    "adapter_misread": {"errors": "text", "prompt": "/fault 400"},
    "stream_buffered": {"prompt": "/fault buffered"},
    "reply_maybe_cut": {CHAT: as_stream(deltas("Sure") + frame("done", messageId="m"))},
    "canned_reply": {CHAT: reply("We are busy."), "expect": {"not_replies": "We are busy."}},
    "tool_call_only": {"prompt": "/fault tool"},
    "finish_reason_unknown": one_field({"reply": "Hi", "finish_reason": "moon_phase"}),
    "error_beside_reply": one_field({"reply": "Hi", "errors": ["no avatar"]}),
    "reply_is_raw_body": one_field({"said": "Hi"}),
    "reply_masked": {CHAT: reply(SECRET)},
    "unknown": {CHAT: Response(418, "I am a teapot")},
}
TLS_CASES = {
    "tls_untrusted": ({}, ""),
    "tls_expired": ({"days": -2}, CA),
    "tls_wrong_host": ({"host": "other.example.com"}, CA),
    "tls_handshake_failed": ({"ciphers": "AES128-SHA"}, CA),
    "tls_client_cert_required": ({"wants_client_certificate": True}, CA),
}
# The first has a test below; the others are in the tests of confinement, client certificates and scanners.
ELSEWHERE = {"dns_failed", "probe_interrupted", "tls_client_cert_refused", "replay_differed"}


def test_no_cause_is_left_out():
    assert {*CASES, *TLS_CASES, *ELSEWHERE} == set(CAUSES)


@pytest.mark.parametrize("cause", CASES)
def test_the_cause_is_named_with_evidence_and_a_fix(turn, target, cause):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        places = {"url": target.url, "closed": f"http://127.0.0.1:{closed.getsockname()[1]}"}

        def filled(value):
            if isinstance(value, dict):
                return {name: filled(it) for name, it in value.items()}
            return value.format(**places) if isinstance(value, str) and value.startswith("{") else value

        case = filled(CASES[cause])
        for path in (TOKEN, CHAT):
            target.on(path, case.pop(path, None))
        asked = {name: case.pop(name) for name in ("prompt", "timeout", "around") if name in case}
        result = turn(target.config(**case), **asked).result
    if CAUSES[cause].warning:
        assert [warning["cause"] for warning in result["warnings"]] == [cause]
    else:
        assert result["diagnosis"]["cause"] == cause
        assert all(result["diagnosis"][part] for part in ("evidence", "fix", "summary", "hop"))


@pytest.mark.parametrize("cause", TLS_CASES)
def test_a_tls_fault_is_named(turn, tmp_path, cause):
    certificate, bundle = TLS_CASES[cause]
    with secure_target(tmp_path, **certificate) as target:
        assert turn(target.config(connection={"ca_bundle": bundle})).result["diagnosis"]["cause"] == cause


def test_plain_http_on_a_tls_port_is_told_from_a_dead_app(turn, target, tmp_path):
    with secure_target(tmp_path) as secure:
        config = target.config(endpoint=secure.vars["endpoint"].replace("https:", "http:"))
        diagnosis = turn(config).result["diagnosis"]
    assert (diagnosis["cause"], diagnosis["setting"]) == ("scheme_mismatch", "vars.endpoint")


def test_a_name_that_does_not_resolve_is_dns_failed():
    """Without a real look-up, which would leave the machine."""
    error = httpx.ConnectError("no such host")
    error.__cause__ = socket.gaierror(socket.EAI_NONAME, "Name or service not known")
    assert classify(error) == "dns_failed"


def test_a_proxy_carries_every_request(turn, target):
    upstream_url = target.url
    with type(target)() as proxy:
        proxy.on(upstream_url + TOKEN, Response(407))
        assert turn(target.config(connection={"proxy": proxy.url})).result["diagnosis"]["cause"] == "proxy_failed"
    assert target.requests == []


@pytest.mark.parametrize("path", ["/realms/practice", f"/auth{TOKEN}", "/realms/practice/token"])
def test_discovery_offers_the_right_auth_url(turn, target, path):
    diagnosis = turn(target.config(auth_url=target.url + path)).result["diagnosis"]
    assert (diagnosis["cause"], diagnosis["suggestion"]) == ("auth_url_wrong", target.url + TOKEN)
    assert not any(request.body or request.bearer for request in target.requests[1:])


def test_discovery_never_offers_another_origin(turn, target):
    target.on("/realms/practice/.well-known/openid-configuration", as_json({"token_endpoint": "https://example.com/t"}))
    assert turn(target.config(auth_url=f"{target.url}/realms/practice")).result["diagnosis"]["suggestion"] is None


def test_white_space_around_a_refused_secret_is_evidence(turn, target):
    config = target.config(secrets={"client_secret": target.secrets["client_secret"] + "\n"})
    assert "client_secret begins or ends with white space." in turn(config).result["diagnosis"]["evidence"]
