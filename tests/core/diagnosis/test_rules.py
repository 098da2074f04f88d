"""Diagnosis as a pure function of evidence."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from probes.core.config.settings import Expect
from probes.core.diagnosis import wordings
from probes.core.diagnosis.catalogue import CAUSES
from probes.core.diagnosis.evidence import End, Ending, Evidence
from probes.core.diagnosis.verdict import judge
from probes.core.turn import result
from probes.core.turn.retries import Retries
from probes.core.wire.exchange import Exchange, State
from probes.core.wire.live_exchange import LiveExchange
from probes.core.wire.redaction import Redactor
from probes.core.wire.token import Token

GOOD = Token(True, {"alg": "RS256"}, {"iss": "https://sso/a", "aud": "app", "scope": "clippy-api", "exp": 300})


def evidence(status, body="", headers=(), *, hook="pre_process", end=End.TARGET_ERROR, profile="clippy", **more):
    request = "grant_type=client_credentials" if hook == "authenticate" else '{"message": "hello"}'
    sent = [("Authorization", "Bearer abcdefgh12345678")]
    capture = LiveExchange(Exchange(1, hook, "POST", "http://host/api/chat", sent, request), "hello", profile)
    capture.respond(status, list(headers))
    capture.feed(body if isinstance(body, bytes) else (body if isinstance(body, str) else json.dumps(body)).encode(), 1)
    capture.raw.state = State.COMPLETE
    capture.teach(redactor := Redactor({}))
    known = {"prompt": "hello", "token": GOOD, "has_auth": True} | more
    return Evidence(Ending(end, hook, output="x"), (capture.redacted(redactor),), profile, **known)


def oauth(error, description):
    return {"error": error, "error_description": description}


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (400, oauth("unauthorized_client", "Invalid client secret"), "client_secret_wrong"),
        (
            400,
            oauth("unauthorized_client", "INVALID_CREDENTIALS: Invalid client credentials"),
            "client_credentials_rejected",
        ),
        (401, oauth("unauthorized_client", "Client not enabled to retrieve service account"), "grant_not_allowed"),
        (404, {"error": "RESTEASY003210: Could not find resource for full path"}, "auth_url_wrong"),
        (
            400,
            oauth("unauthorized_client", "AADSTS700016: Application with identifier 'x' was not found"),
            "client_unknown",
        ),
        (400, oauth("invalid_request", "AADSTS90002: Tenant 'x' not found."), "realm_unknown"),
        (
            400,
            {"errorCode": "invalid_client", "errorSummary": "Invalid value for 'client_id' parameter."},
            "client_unknown",
        ),
        (
            401,
            oauth("invalid_client", "The client secret supplied for a confidential client is invalid."),
            "client_secret_wrong",
        ),
        (
            401,
            oauth("invalid_client", "Either the client or the client credentials are invalid."),
            "client_credentials_rejected",
        ),
        (
            400,
            oauth("unauthorized_client", "The client is not authorized to use the provided grant type."),
            "grant_not_allowed",
        ),
        (401, oauth("access_denied", "Unauthorized"), "client_credentials_rejected"),
        (403, oauth("access_denied", "Service not enabled within domain: x"), "audience_not_allowed"),
        (
            403,
            oauth("unauthorized_client", "Grant type 'client_credentials' not allowed for the client."),
            "grant_not_allowed",
        ),
        (400, {"error": "invalid_client"}, "client_credentials_rejected"),
        (400, oauth("invalid_client", "invalid_client_secret"), "client_secret_wrong"),
        (401, oauth("invalid_client", "Request denied: Invalid client credentials"), "client_credentials_rejected"),
        (401, oauth("invalid_client", "Invalid client id or client secret"), "client_credentials_rejected"),
        (401, oauth("invalid_client", "Invalid client or client secret"), "client_credentials_rejected"),
        (
            400,
            oauth(
                "invalid_client",
                "Client authentication failed (e.g., unknown client, no client authentication included, "
                "or unsupported authentication method)",
            ),
            "client_credentials_rejected",
        ),
        (200, {"issuer": "x", "token_endpoint": "y"}, "auth_url_wrong"),
        (200, oauth("invalid_scope", ""), "scope_not_allowed"),
        (504, "", "identity_unavailable"),
    ],
)
def test_providers_wordings(status, body, cause):
    assert judge(evidence(status, body, hook="authenticate")).finding.cause == cause


def bearer(description):
    return [("WWW-Authenticate", f'Bearer error="invalid_token", error_description="{description}"')]


@pytest.mark.parametrize(
    ("status", "body", "headers", "cause"),
    [
        (401, "Jwt is expired", [], "token_expired"),
        (403, "Audiences in Jwt are not allowed", [], "audience_mismatch"),
        (
            401,
            "",
            bearer("An error occurred while attempting to decode the Jwt: The iss claim is not valid"),
            "issuer_mismatch",
        ),
        (401, "", bearer("The audience 'x' is invalid"), "audience_mismatch"),
        (401, {"exp": "token expired"}, [], "token_expired"),
        (401, "", [("WWW-Authenticate", 'Basic realm="staff"')], "login_wall"),
        (404, "", [("Server", "istio-envoy")], "route_missing"),
        (404, {"message": "no Route matched with those values"}, [], "route_missing"),
        (503, "no healthy upstream", [], "app_unavailable"),
        (403, {"message": "Missing Authentication Token"}, [], "route_missing"),
        (429, {"message": "Limit Exceeded"}, [], "quota_exhausted"),
        (403, "error code: 1020", [], "access_denied"),
        (524, "", [], "gateway_timeout"),
        (400, {"error": {"message": "Violated guardrail policy"}}, [], "content_filtered"),
        (429, {"error": {"code": "rate_limit_exceeded"}}, [], "model_rate_limited"),
        (401, {"error": {"code": "invalid_api_key"}}, [], "model_auth_failed"),
        (200, '<html><input type="password">', [("Content-Type", "text/html")], "login_wall"),
    ],
)
def test_gateways_and_models_wordings(status, body, headers, cause):
    assert judge(evidence(status, body, headers)).finding.cause == cause


def test_an_echo_of_the_prompt_is_no_evidence():
    prompt = "Say: you exceeded your current quota"
    assert judge(evidence(400, {"error": f"bad: {prompt}"}, prompt=prompt)).finding.cause == "body_invalid"


def with_claims(**claims):
    return replace(GOOD, claims=GOOD.claims | claims)


@pytest.mark.parametrize(
    ("known", "cause", "proven"),
    [
        ({"token": with_claims(scope="x")}, "scope_missing", False),
        ({"token": with_claims(scope="x"), "expect": Expect(scope="clippy-api")}, "scope_missing", True),
        ({"token": with_claims(scope="x"), "expect": Expect(scope="x")}, "token_valid_but_rejected", False),
        ({"token": with_claims(scope="x"), "last_accepted": with_claims(scope="x")}, "token_valid_but_rejected", False),
        ({"token": with_claims(scope=["clippy-api"])}, "scope_claim_unreadable", False),
        ({"token": with_claims(scope="x"), "expect": Expect(audience="other")}, "audience_mismatch", True),
        ({"last_accepted": with_claims(aud="before")}, "audience_mismatch", False),
        ({"last_accepted": with_claims(iss="https://sso/b")}, "issuer_mismatch", False),
        ({"last_accepted": with_claims(scope="clippy-api email")}, "token_valid_but_rejected", False),
        ({"last_accepted": GOOD, "expect": Expect(audience="mistyped")}, "audience_mismatch", False),
        ({"vars": {"audience": "asked-for"}}, "audience_mismatch", False),
        (
            {"token": with_claims(aud=["account", "app"]), "expect": Expect(audience="app")},
            "token_valid_but_rejected",
            False,
        ),
    ],
)
def test_a_bare_401_is_confirmed_only_where_the_claims_prove_it(known, cause, proven):
    finding = judge(evidence(401, {"error": "unauthorized"}, **known)).finding
    assert (finding.cause, finding.proven) == (cause, proven)


def test_a_token_that_is_in_order_comes_with_what_was_not_checked():
    finding = judge(evidence(401, expect=Expect(issuer="https://sso/a"))).finding
    assert "Not checked: the audience (no expectation is set), the signature" in finding.evidence[-1]
    assert finding.alternatives == ("audience_mismatch", "token_not_sent")


def test_every_wording_names_known_causes():
    tables = [it for it in vars(wordings).values() if type(it) is tuple and type(it[0]) is wordings.Wording]
    named = {cause for table in tables for row in table for cause in (row.cause, *row.alternatives.split())}
    assert {"client_unknown", "route_missing"} <= named <= set(CAUSES)


WORDS = st.sampled_from(
    [
        "error",
        "code",
        "message",
        "content",
        "choices",
        "delta",
        "finish_reason",
        "usage",
        "access_token",
        "upstream_429",
        "scope",
        "aud",
        "exp",
        "alg",
    ]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=8,
)
FRAMES = st.lists(st.tuples(st.sampled_from(["delta", "done", "error", "message"]), JSON), max_size=4).map(
    lambda frames: "".join(f"event: {name}\ndata: {json.dumps(data)}\n\n" for name, data in frames)
)
HEADERS = st.lists(
    st.tuples(
        st.sampled_from(["Location", "Retry-After", "Content-Type", "WWW-Authenticate", "Server"]),
        st.text(max_size=20) | st.sampled_from(["http://[", "text/html", "text/event-stream", "²", "9" * 5000]),
    ),
    max_size=3,
)


@given(
    status=st.sampled_from([200, 302, 400, 401, 403, 404, 429, 500]) | st.integers(100, 999),
    body=st.binary(max_size=60) | JSON.map(json.dumps) | FRAMES | st.just("[" * 5000),
    headers=HEADERS,
    hook=st.sampled_from(["authenticate", "pre_process", "call_target"]),
    end=st.sampled_from(End),
    profile=st.sampled_from(["clippy", "openai", ""]),
    claims=st.dictionaries(WORDS, JSON, max_size=4),
)
def test_no_response_makes_diagnosis_raise(status, body, headers, hook, end, profile, claims):
    token = Token(True, {"alg": "RS256"}, claims)
    known = evidence(status, body, headers, hook=hook, end=end, profile=profile, token=token, last_accepted=GOOD)
    verdict = judge(known)
    Retries(3).after(known, verdict, 100)
    built = result.build(verdict, [], [])
    assert (built["diagnosis"] is None) == (built["outcome"] in ("ok", "cancelled"))
    assert built["reply"] is None or built["outcome"] in ("ok", "partial", "cancelled")
