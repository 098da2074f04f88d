"""How gateways, apps and model servers word a failure. In each table the first row that matches wins."""

from probes.core.diagnosis.wording import Wording as W

GUARDRAIL = W("a guardrail's", r"^446\b|(code|type|error|status)=content_filter(ed)?\b", "content_filtered")

# These can stand in front of the identity provider as well as the target.
INGRESS = (
    GUARDRAIL,
    W("nginx's", r"plain HTTP request was sent to HTTPS port", "scheme_mismatch"),
    W("Go's", r"sent an HTTP request to an HTTPS server", "scheme_mismatch"),
    W("Apache's", r"speaking plain HTTP to an SSL", "scheme_mismatch"),
    W("Tomcat's", r"combination of host and port requires TLS", "scheme_mismatch"),
    W("Kong's", r"please use HTTPS protocol", "https_required"),
    W("nginx's", r"no required SSL certificate was sent", "tls_client_cert_required"),
    W("nginx's", r"the SSL certificate error", "tls_client_cert_refused"),
    W("nginx's", r"request header or cookie too large", "request_too_large"),
    W("Cloudflare's", r"error( code)?:? 1015\b|you are being rate limited", "rate_limited"),
    W("Cloudflare's", r"cf-mitigated=challenge|<title>(just a moment|attention required)|error( code)?:? 10(0[5-9]|10|20)\b", "access_denied"),
    W("AWS WAF's", r"x-amzn-waf-action=", "access_denied"),
    W("Envoy's", r"RBAC: access denied", "access_denied"),
    W("Envoy's", r"local_rate_limited|x-envoy-ratelimited=", "rate_limited"),
    W("Kong's", r"IP address (is )?not allowed|you cannot consume this service", "access_denied"),
    W("F5's", r"the requested URL was rejected", "access_denied"),
    W("Squid's", r"ERR_(ACCESS_DENIED|CONNECT_FAIL|DNS_FAIL)", "proxy_failed"),
)  # fmt: skip

ROUTING = (
    W("Traefik's", r"^404 404 page not found$", "route_missing", "endpoint_wrong"),
    W("Traefik's", r"no available server", "app_unavailable"),
    W("ingress-nginx's", r"default backend - 404", "route_missing"),
    W("nginx's", r"^404 .*<center>(nginx|openresty)", "route_missing", "endpoint_wrong"),
    W("Envoy's", r"upstream request timeout|^504 stream timeout", "gateway_timeout"),
    W("Envoy's", r"reset reason: overflow", "app_unavailable", "rate_limited"),
    W("Envoy's", r"no healthy upstream|upstream connect error", "app_unavailable"),
    W("Kong's", r"no route (matched|and no API found) with those values", "route_missing"),
    W("Kong's", r"ring-balancer|name resolution failed|invalid response was received from the upstream", "app_unavailable"),
    W("Kong's", r"upstream server is timing out", "gateway_timeout"),
    W("Kong's", r"API rate limit exceeded", "rate_limited"),
    W("Kong's", r"request size limit exceeded", "request_too_large"),
    W("AWS API Gateway's", r"^403 .*(missing authentication token|missing equal-sign|requires 'Credential' parameter)", "route_missing", "endpoint_wrong"),
    W("AWS API Gateway's", r"^404 message=not found($| x-amzn)", "route_missing", "endpoint_wrong"),
    W("AWS API Gateway's", r"^429 message=limit exceeded", "quota_exhausted"),
    W("AWS API Gateway's", r"endpoint request timed out", "gateway_timeout"),
    W("AWS API Gateway's", r"not authorized to (access this resource|perform: execute-api)", "access_denied"),
    W("Azure API Management's", r"out of (call volume|bandwidth) quota", "quota_exhausted"),
    W("OpenShift's", r"application is not available", "app_unavailable", "route_missing"),
)  # fmt: skip

# A gateway or resource server that says what is wrong with the token (RFC 6750, and its users).
TOKEN = (
    W("RFC 6750's", r"insufficient[_ ]scope", "scope_missing"),
    W("", r"(missing|required|invalid) scopes?\b|scopes?\b.{0,40}(missing|required)", "scope_missing"),
    W("Envoy's", r"jwks remote fetch is failed", "token_valid_but_rejected"),
    W("Envoy's", r"jwt is missing", "token_not_sent"),
    W("Envoy's", r"jwt issuer is not configured", "issuer_mismatch"),
    W("Envoy's", r"audiences in jwt are not allowed", "audience_mismatch"),
    W("Envoy's", r"jwt is not in the form of|jwt header is an invalid", "token_not_jwt"),
    W("Kong's", r"no credentials found for given 'iss'", "issuer_mismatch"),
    W("Kong's", r"bad token; invalid", "token_not_jwt"),
    W("", r"(jwt|token)\b.{0,30}\b(expired|not yet valid|not valid yet)|expired (jwt|token)|signature has expired", "token_expired"),
    W("", r"\b(aud|audience)\b.{0,160}\b(invalid|not valid|mismatch|not match)|(invalid|unexpected|wrong) \"?(aud|audience)\b", "audience_mismatch"),
    W("", r"\b(iss|issuer)\b.{0,160}\b(invalid|not valid|mismatch|not match|not trusted)|(invalid|unexpected|untrusted|wrong) \"?(iss|issuer)\b", "issuer_mismatch"),
    W("", r"malformed (jwt|token)|(jwt|token) (is )?malformed|invalid (compact jws|jwt serialization)|not enough segments", "token_not_jwt"),
    W("", r"(missing|no) (bearer|access|auth\w*|api) (token|header|key)|(authorization header|token) (is )?missing", "token_not_sent"),
    W("", r"key to match kid|signature key was not found|no matching key|invalid signature|jwt verification fails", "issuer_mismatch", "token_valid_but_rejected"),
)  # fmt: skip

MODEL = (
    W("a guardrail's", r"ResponsibleAIPolicyViolation|content_?policy_?violation|content management policy", "content_filtered"),
    W("a guardrail's", r"violated.{0,40}(guardrail|safety) policy|guardrail[_ ](violation|intervened)|blocked by.{0,60}(guardrail|airs|content)", "content_filtered"),
    W("a guardrail's", r"content violates|SAFETY_CHECK_TYPE|flagged (as|for|by)\b|requires moderation|content.filtering policy|code=invalid_prompt\b.*policy", "content_filtered"),
    W("a guardrail's", r"data_?inspection_?failed|inappropriate content|content exists risk|不安全或敏感|considered high risk|(unsafe|sensitive) (or \w+ )?content", "content_filtered"),
    W("", r"content[_ ](moderation|policy|safety|blocked)|moderation[_ ](blocked|failed)|violat\w+ .{0,30}(usage|content|safety) (polic|guideline)|blocked .{0,40}(safety|moderation)", "content_filtered", "access_denied"),
    W("Gemini's", r"RESOURCE_EXHAUSTED(?!.*PerDay).*(PerMinute|retryDelay)|resource (has been )?exhausted", "model_rate_limited"),
    W("OpenAI's", r"insufficient_quota|exceeded your current quota|billing_hard_limit", "quota_exhausted"),
    W("", r"budget.{0,20}exceeded|exceeded.?budget|credit balance is too low|insufficient[_ ](credits|balance)|quota_exceeded|out of credits|spending limit", "quota_exhausted"),
    W("the model server's", r"context_length_exceeded|maximum (context|model) length|context.?window.?exceeded", "context_exceeded"),
    W("", r"prompt is too long: \d+ tokens|exceeds the (available )?context|input token count.{0,40}exceeds|too many (input )?tokens|input is too long for", "context_exceeded"),
    W("the model server's", r"model_not_found|DeploymentNotFound|invalid model name|\bmodel\b.{0,160}(does not exist|not found)|not_found_error message=model:|models/\S+ is not found|model_decommissioned|(unknown|invalid) model\b", "model_not_found"),
    W("the model server's", r"invalid_api_key|incorrect API key|API_KEY_INVALID|API key not valid|invalid proxy server token|not allowed to access model", "model_auth_failed"),
    W("the model server's", r"type=auth(entication)?_error|invalid subscription key", "model_auth_failed"),
    W("the model server's", r"rate_limit_(exceeded|error)|RateLimitError|rate limit reached|no deployments available|throttling_error|OpenAI.{0,120}rate limit", "model_rate_limited"),
    W("the model server's", r"type=(server_error|overloaded_error|api_error|InternalServerError)|model is overloaded|EngineDeadError|CUDA out of memory", "model_failed"),
)  # fmt: skip

# What apps, JSON-RPC, GraphQL and SOAP put in an error that comes under a success status.
APP = (
    W("", r"unexpected endpoint|unknown (endpoint|route|url)|method not found|no such (route|endpoint)", "endpoint_wrong", "route_missing"),
    W("", r"unauthenticated|unauthori[sz]ed|not.authenticated|authentication (failed|required)|invalid[_ ](auth|credentials|(access[_ ])?token|api.?key)", "api_key_refused", "token_expired token_not_sent"),
    W("", r"session.{0,20}(expired|invalid)|(sign|log).?in again|not logged in", "token_expired", "api_key_refused"),
    W("", r"forbidden|permission.denied|access.denied", "access_denied", "api_key_refused"),
    W("", r"rate.?limit|too.many.requests|throttl", "rate_limited", "model_rate_limited"),
    W("", r"quota", "quota_exhausted", "rate_limited"),
    W("", r"(conversation|session|thread)\b.{0,60}not.(found|exist)", "conversation_not_found", "endpoint_wrong"),
    W("", r"(unknown|no such) tool|tool\b.{0,60}not found|invalid (params|request|arguments)|parse error|validation.(failed|error)", "body_invalid", "app_error"),
    W("", r"cannot query field|BAD_USER_INPUT|GRAPHQL_PARSE_FAILED|faultcode=(\w+:)?(Client|Sender)\b", "body_invalid", "app_error"),
)  # fmt: skip
