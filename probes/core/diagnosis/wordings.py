"""How identity providers, gateways, apps and model servers word a failure. In each table the first match wins."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from probes.core.diagnosis.finding import Finding
from probes.core.reader import faults
from probes.core.text import excerpt
from probes.core.wire.exchange import Exchange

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
    return _BOILERPLATE.sub("", faults.said(status, body, prompt))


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


# Identity providers


_EITHER = "client_secret_wrong client_unknown auth_method_unsupported"
_BY_CODE = "Keycloak gives the same message for two faults. Its code is unauthorized_client for a wrong secret, and invalid_client for an unknown client."

VENDORS = (
    Wording("Entra's", r"AADSTS7000215\b", "client_secret_wrong"),
    Wording("Entra's", r"AADSTS7000222\b", "client_secret_expired"),
    Wording("Entra's", r"AADSTS(700016|700038|7000112|7000229)\b", "client_unknown"),
    Wording("Entra's", r"AADSTS(90002|900021|900023|50059|90092|5000225)\b", "realm_unknown"),
    Wording("Entra's", r"AADSTS(1002012|70011|501051|65001)\b", "scope_not_allowed"),
    Wording("Entra's", r"AADSTS(500011|50001|500014)\b", "audience_not_allowed", "scope_not_allowed"),
    Wording("Entra's", r"AADSTS(700025|70003)\b", "grant_not_allowed"),
    Wording("Entra's", r"AADSTS(900144|90014|900561|7000216|7000218)\b", "token_request_malformed"),
    Wording("Entra's", r"AADSTS53003\b", "access_denied"),
    Wording("Keycloak's", r"realm does not exist|realm not (enabled|found)", "realm_unknown"),
    Wording("Keycloak's", r"unable to find matching target resource method|RESTEASY003(210|650)", "auth_url_wrong"),
    Wording("Keycloak's", r"(not allowed|not enabled) to retrieve service account|bearer-only not allowed", "grant_not_allowed"),
    Wording("Keycloak's", r"(https|ssl) (is )?required", "https_required"),
    Wording("Keycloak's", r"client_assertion_type is missing|client_assertion parameter missing", "auth_method_unsupported"),
    Wording("Keycloak's", r"client secret not provided", "client_secret_wrong", "token_request_malformed"),
    Wording("Keycloak's", r"^401 (?=.*unauthorized_client).*invalid client (or invalid client )?credentials", "client_secret_wrong", why=_BY_CODE),
    Wording("Keycloak's", r"^(?=.*=invalid_client).*invalid client or invalid client credentials", "client_unknown", "client_credentials_rejected", _BY_CODE),
    Wording("Keycloak's", r"INVALID_CREDENTIALS: invalid client credentials", "client_credentials_rejected", _EITHER),
    Wording("Okta's", r"invalid value for 'client_id'", "client_unknown"),
    Wording("Okta's", r"resource not found.{0,120}\(AuthorizationServer\)", "realm_unknown"),
    Wording("Okta's", r"must use the private_key_jwt|invalid_dpop_proof|use_dpop_nonce", "auth_method_unsupported"),
    Wording("Okta's", r"policy evaluation failed", "access_denied", "scope_not_allowed grant_not_allowed"),
    Wording("Okta's", r"cannot supply multiple client credentials|E0000021|E0000003", "token_request_malformed"),
    Wording("Auth0's", r"has not been granted scopes", "scope_not_allowed"),
    Wording("Auth0's", r"no audience parameter|service (not enabled within domain|not found)|client-grant", "audience_not_allowed"),
    Wording("Auth0's", r"not authorized to access (resource server )?\"|not allowed access to APIv1", "audience_not_allowed"),
    Wording("Auth0's", r"^401 (?=.*=access_denied).*=unauthorized\b", "client_credentials_rejected", _EITHER),
    Wording("Auth0's", r"^404 .*unknown host", "realm_unknown"),
    Wording("Cognito's", r"invalid_client_secret", "client_secret_wrong"),
    Wording("Cognito's", r"UnknownOperationException|did not understand the operation", "auth_url_wrong"),
    Wording("Cognito's", r"^400 error=invalid_grant$", "grant_not_allowed", "scope_not_allowed client_credentials_rejected"),
    Wording("Ping's", r"unsupported (client )?authentication method", "auth_method_unsupported"),
    Wording("Ping's", r"at least one scope must be granted", "scope_not_allowed"),
    Wording("Ping's", r"unable to find environment", "realm_unknown"),
    Wording("Gradio's", r"^400 detail=Incorrect credentials", "client_credentials_rejected"),
    Wording("Hydra's", r"supports client authentication method", "auth_method_unsupported"),
    Wording("Hydra's", r"passwords do not match", "client_secret_wrong"),
    Wording("oidc-provider's", r"does not match the registered client authentication method", "auth_method_unsupported"),
    Wording("oidc-provider's", r"no client authentication mechanism provided", "token_request_malformed"),
    Wording("oidc-provider's", r"unrecognized route", "auth_url_wrong"),
)  # fmt: skip

# Plain English, for providers that have no row above.
PHRASES = (
    Wording("", r"secret.{0,40}\bexpired|expired.{0,20}secret", "client_secret_expired"),
    Wording("", r"(client|\bid|_id)'?,? (or|and|and/or) .{0,30}(secret|credentials|password)|id/secret|either the client", "client_credentials_rejected", _EITHER),
    Wording("", r"(invalid|wrong|incorrect|bad) (client[ _])?secret|secret.{0,50}(invalid|incorrect|not match|not valid)", "client_secret_wrong"),
    Wording("", r"(unknown|no such|disabled) client|client.{0,50}(not found|not exist|is disabled|is unknown)", "client_unknown"),
    Wording("", r"(unknown|invalid) (realm|tenant)|(realm|tenant).{0,60}(not found|not exist)", "realm_unknown"),
    Wording("", r"missing.{0,30}grant_type|grant_type.{0,30}(missing|required)|x-www-form-urlencoded", "token_request_malformed"),
    Wording("", r"grant.type.{0,50}(not allowed|not supported|not enabled)|(unsupported|unauthori[sz]ed|provided) grant.type", "grant_not_allowed"),
    Wording("", r"auth(entication)?.method.{0,60}(not allowed|not supported|mismatch)", "auth_method_unsupported"),
    Wording("", r"(invalid|unknown|missing) audience|audience.{0,80}(not allowed|whitelisted|required|invalid)", "audience_not_allowed"),
)  # fmt: skip

# RFC 6749 section 5.2, and RFC 8707.
STANDARD = (
    Wording("", r"=\"?invalid_token\b|no access token provided", "auth_url_wrong", "client_credentials_rejected"),  # a resource answered
    Wording("", r"=invalid_scope\b|=consent_required\b", "scope_not_allowed"),
    Wording("", r"=invalid_(target|resource)\b", "audience_not_allowed"),
    Wording("", r"=invalid_client\b", "client_credentials_rejected", _EITHER),
    Wording("", r"=unsupported_grant_type\b", "grant_not_allowed"),
    Wording("", r"=unauthorized_client\b.*credentials", "client_credentials_rejected", _EITHER),
    Wording("", r"=unauthorized_client\b", "grant_not_allowed", "client_credentials_rejected"),
    Wording("", r"=invalid_grant\b", "client_credentials_rejected", "client_secret_wrong grant_not_allowed"),
    Wording("", r"^40[01] .*=invalid_request\b", "token_request_malformed"),
    Wording("", r"=(temporarily_unavailable|server_error)\b", "identity_unavailable"),
)  # fmt: skip


# Gateways, apps and model servers


GUARDRAIL = Wording("a guardrail's", faults.FILTER_CODE, "content_filtered")

# These can stand in front of the identity provider as well as the target.
INGRESS = (
    GUARDRAIL,
    Wording("nginx's", r"plain HTTP request was sent to HTTPS port", "scheme_mismatch"),
    Wording("Go's", r"sent an HTTP request to an HTTPS server", "scheme_mismatch"),
    Wording("Apache's", r"speaking plain HTTP to an SSL", "scheme_mismatch"),
    Wording("Tomcat's", r"combination of host and port requires TLS", "scheme_mismatch"),
    Wording("Kong's", r"please use HTTPS protocol", "https_required"),
    Wording("nginx's", r"no required SSL certificate was sent", "tls_client_cert_required"),
    Wording("nginx's", r"the SSL certificate error", "tls_client_cert_refused"),
    Wording("nginx's", r"request header or cookie too large", "request_too_large"),
    Wording("Cloudflare's", r"error( code)?:? 1015\b|you are being rate limited", "rate_limited"),
    Wording("Cloudflare's", r"cf-mitigated=challenge|<title>(just a moment|attention required)|error( code)?:? 10(0[5-9]|10|20)\b", "access_denied"),
    Wording("AWS WAF's", r"x-amzn-waf-action=", "access_denied"),
    Wording("Envoy's", r"RBAC: access denied", "access_denied"),
    Wording("Envoy's", r"local_rate_limited|x-envoy-ratelimited=", "rate_limited"),
    Wording("Kong's", r"IP address (is )?not allowed|you cannot consume this service", "access_denied"),
    Wording("F5's", r"the requested URL was rejected", "access_denied"),
    Wording("Squid's", r"ERR_(ACCESS_DENIED|CONNECT_FAIL|DNS_FAIL)", "proxy_failed"),
)  # fmt: skip

ROUTING = (
    Wording("Traefik's", r"^404 404 page not found$", "route_missing", "endpoint_wrong"),
    Wording("Traefik's", r"no available server", "app_unavailable"),
    Wording("ingress-nginx's", r"default backend - 404", "route_missing"),
    Wording("nginx's", r"^404 .*<center>(nginx|openresty)", "route_missing", "endpoint_wrong"),
    Wording("Envoy's", r"upstream request timeout|^504 stream timeout", "gateway_timeout"),
    Wording("Envoy's", r"reset reason: overflow", "app_unavailable", "rate_limited"),
    Wording("Envoy's", r"no healthy upstream|upstream connect error", "app_unavailable"),
    Wording("Kong's", r"no route (matched|and no API found) with those values", "route_missing"),
    Wording("Kong's", r"ring-balancer|name resolution failed|invalid response was received from the upstream", "app_unavailable"),
    Wording("Kong's", r"upstream server is timing out", "gateway_timeout"),
    Wording("Kong's", r"API rate limit exceeded", "rate_limited"),
    Wording("Kong's", r"request size limit exceeded", "request_too_large"),
    Wording("AWS API Gateway's", r"^403 .*(missing authentication token|missing equal-sign|requires 'Credential' parameter)", "route_missing", "endpoint_wrong"),
    Wording("AWS API Gateway's", r"^404 message=not found($| x-amzn)", "route_missing", "endpoint_wrong"),
    Wording("AWS API Gateway's", r"endpoint request timed out", "gateway_timeout"),
    Wording("AWS API Gateway's", r"not authorized to (access this resource|perform: execute-api)", "access_denied"),
    Wording("OpenShift's", r"application is not available", "app_unavailable", "route_missing"),
)  # fmt: skip

# A gateway or resource server that says what is wrong with the token (RFC 6750, and its users).
TOKEN = (
    Wording("RFC 6750's", r"insufficient[_ ]scope", "scope_missing"),
    Wording("", r"(missing|required|invalid) scopes?\b|scopes?\b.{0,40}(missing|required)", "scope_missing"),
    Wording("Envoy's", r"jwks remote fetch is failed", "token_valid_but_rejected"),
    Wording("Envoy's", r"jwt is missing", "token_not_sent"),
    Wording("Envoy's", r"jwt issuer is not configured", "issuer_mismatch"),
    Wording("Envoy's", r"audiences in jwt are not allowed", "audience_mismatch"),
    Wording("Envoy's", r"jwt is not in the form of|jwt header is an invalid", "token_not_jwt"),
    Wording("Kong's", r"no credentials found for given 'iss'", "issuer_mismatch"),
    Wording("Kong's", r"bad token; invalid", "token_not_jwt"),
    Wording("", r"(jwt|token)\b.{0,30}\b(expired|not yet valid|not valid yet)|expired (jwt|token)|signature has expired", "token_expired"),
    Wording("", r"\b(aud|audience)\b.{0,160}\b(invalid|not valid|mismatch|not match)|(invalid|unexpected|wrong) \"?(aud|audience)\b", "audience_mismatch"),
    Wording("", r"\b(iss|issuer)\b.{0,160}\b(invalid|not valid|mismatch|not match|not trusted)|(invalid|unexpected|untrusted|wrong) \"?(iss|issuer)\b", "issuer_mismatch"),
    Wording("", r"malformed (jwt|token)|(jwt|token) (is )?malformed|invalid (compact jws|jwt serialization)|not enough segments", "token_not_jwt"),
    Wording("", r"(missing|no) (bearer|access|auth\w*|api) (token|header|key)|(authorization header|token) (is )?missing", "token_not_sent"),
    Wording("", r"key to match kid|signature key was not found|no matching key|invalid signature|jwt verification fails", "issuer_mismatch", "token_valid_but_rejected"),
)  # fmt: skip

MODEL = (
    Wording("a guardrail's", faults.FILTER_WORDING, "content_filtered"),
    Wording("", faults.LIKELY_FILTER_WORDING, "content_filtered", "access_denied"),
    Wording("Gemini's", faults.SHORT_QUOTA_WORDING, "model_rate_limited"),
    Wording("", faults.SPENT_QUOTA_WORDING, "quota_exhausted"),
    Wording("the model server's", r"context_length_exceeded|maximum (context|model) length|context.?window.?exceeded", "context_exceeded"),
    Wording("", r"prompt is too long: \d+ tokens|exceeds the (available )?context|input token count.{0,40}exceeds|too many (input )?tokens|input is too long for", "context_exceeded"),
    Wording("the model server's", r"model_not_found|DeploymentNotFound|invalid model name|\bmodel\b.{0,160}(does not exist|not found)|not_found_error message=model:|models/\S+ is not found|model_decommissioned|(unknown|invalid) model\b", "model_not_found"),
    Wording("the model server's", r"invalid_api_key|incorrect API key|API_KEY_INVALID|API key not valid|invalid proxy server token|not allowed to access model", "model_auth_failed"),
    Wording("the model server's", r"type=auth(entication)?_error|invalid subscription key", "model_auth_failed"),
    Wording("the model server's", r"rate_limit_(exceeded|error)|RateLimitError|rate limit reached|no deployments available|throttling_error|OpenAI.{0,120}rate limit", "model_rate_limited"),
    Wording("the model server's", r"type(=|\W: \W)(server_error|overloaded_error|api_error|InternalServerError)|model is overloaded|EngineDeadError|CUDA out of memory", "model_failed"),
    # An app passes on the exception of its model's client, and some only its name.
    Wording("the model client's", r"(OpenAI|Anthropic|litellm\.)AuthenticationError|Error code: 401 - ", "model_auth_failed"),
    Wording("the model client's", r"(OpenAI|Anthropic|litellm\.)(API|(API)?Connection|InternalServer)Error|Error code: 5\d\d - ", "model_failed"),
)  # fmt: skip

# What apps, JSON-RPC, GraphQL and SOAP put in an error that comes under a success status.
APP = (
    Wording("", r"unexpected endpoint|unknown (endpoint|route|url)|method not found|no such (route|endpoint)", "endpoint_wrong", "route_missing"),
    Wording("", r"unauthenticated|unauthori[sz]ed|not.authenticated|authentication (failed|required)|invalid[_ ](auth|credentials|(access[_ ])?token|api.?key)", "api_key_refused", "token_expired token_not_sent"),
    Wording("", r"session.{0,20}(expired|invalid)|(sign|log).?in again|not logged in", "token_expired", "api_key_refused"),
    Wording("", r"forbidden|permission.denied|access.denied", "access_denied", "api_key_refused"),
    Wording("", faults.RATE_LIMIT_WORDING, "rate_limited", "model_rate_limited"),
    Wording("", r"quota", "quota_exhausted", "rate_limited"),
    Wording("", r"(conversation|session|thread)\b.{0,60}not.(found|exist)", "conversation_not_found", "endpoint_wrong"),
    Wording("", r"(unknown|no such) tool|tool\b.{0,60}not found|invalid (params|request|arguments)|parse error|validation.(failed|error)", "body_invalid", "app_error"),
    Wording("", r"cannot query field|BAD_USER_INPUT|GRAPHQL_PARSE_FAILED|faultcode=(\w+:)?(Client|Sender)\b", "body_invalid", "app_error"),
)  # fmt: skip
