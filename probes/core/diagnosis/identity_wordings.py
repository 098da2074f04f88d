"""How identity providers word a refused token request. The first row that matches wins."""

from probes.core.diagnosis.wording import Wording as W

_EITHER = "client_secret_wrong client_unknown auth_method_unsupported"
_BY_CODE = "Keycloak gives the same message for two faults. Its code is unauthorized_client for a wrong secret, and invalid_client for an unknown client."

VENDORS = (
    W("Entra's", r"AADSTS7000215\b", "client_secret_wrong"),
    W("Entra's", r"AADSTS7000222\b", "client_secret_expired"),
    W("Entra's", r"AADSTS(700016|700038|7000112|7000229)\b", "client_unknown"),
    W("Entra's", r"AADSTS(90002|900021|900023|50059|90092|5000225)\b", "realm_unknown"),
    W("Entra's", r"AADSTS(1002012|70011|501051|65001)\b", "scope_not_allowed"),
    W("Entra's", r"AADSTS(500011|50001|500014)\b", "audience_not_allowed", "scope_not_allowed"),
    W("Entra's", r"AADSTS(700025|70003)\b", "grant_not_allowed"),
    W("Entra's", r"AADSTS(900144|90014|900561|7000216|7000218)\b", "token_request_malformed"),
    W("Entra's", r"AADSTS53003\b", "access_denied"),
    W("Keycloak's", r"realm does not exist|realm not (enabled|found)", "realm_unknown"),
    W("Keycloak's", r"unable to find matching target resource method|RESTEASY003(210|650)", "auth_url_wrong"),
    W("Keycloak's", r"(not allowed|not enabled) to retrieve service account|bearer-only not allowed", "grant_not_allowed"),
    W("Keycloak's", r"(https|ssl) (is )?required", "https_required"),
    W("Keycloak's", r"client_assertion_type is missing|client_assertion parameter missing", "auth_method_unsupported"),
    W("Keycloak's", r"client secret not provided", "client_secret_wrong", "token_request_malformed"),
    W("Keycloak's", r"^401 (?=.*unauthorized_client).*invalid client (or invalid client )?credentials", "client_secret_wrong", why=_BY_CODE),
    W("Keycloak's", r"^(?=.*=invalid_client).*invalid client or invalid client credentials", "client_unknown", "client_credentials_rejected", _BY_CODE),
    W("Keycloak's", r"INVALID_CREDENTIALS: invalid client credentials", "client_credentials_rejected", _EITHER),
    W("Okta's", r"invalid value for 'client_id'", "client_unknown"),
    W("Okta's", r"resource not found.{0,120}\(AuthorizationServer\)", "realm_unknown"),
    W("Okta's", r"must use the private_key_jwt|invalid_dpop_proof|use_dpop_nonce", "auth_method_unsupported"),
    W("Okta's", r"policy evaluation failed", "access_denied", "scope_not_allowed grant_not_allowed"),
    W("Okta's", r"cannot supply multiple client credentials|E0000021|E0000003", "token_request_malformed"),
    W("Auth0's", r"has not been granted scopes", "scope_not_allowed"),
    W("Auth0's", r"no audience parameter|service (not enabled within domain|not found)|client-grant", "audience_not_allowed"),
    W("Auth0's", r"not authorized to access (resource server )?\"|not allowed access to APIv1", "audience_not_allowed"),
    W("Auth0's", r"^401 (?=.*=access_denied).*=unauthorized\b", "client_credentials_rejected", _EITHER),
    W("Auth0's", r"^404 .*unknown host", "realm_unknown"),
    W("Cognito's", r"invalid_client_secret", "client_secret_wrong"),
    W("Cognito's", r"UnknownOperationException|did not understand the operation", "auth_url_wrong"),
    W("Cognito's", r"^400 error=invalid_grant$", "grant_not_allowed", "scope_not_allowed client_credentials_rejected"),
    W("Ping's", r"unsupported (client )?authentication method", "auth_method_unsupported"),
    W("Ping's", r"at least one scope must be granted", "scope_not_allowed"),
    W("Ping's", r"unable to find environment", "realm_unknown"),
    W("Hydra's", r"supports client authentication method", "auth_method_unsupported"),
    W("Hydra's", r"passwords do not match", "client_secret_wrong"),
    W("oidc-provider's", r"does not match the registered client authentication method", "auth_method_unsupported"),
    W("oidc-provider's", r"no client authentication mechanism provided", "token_request_malformed"),
    W("oidc-provider's", r"unrecognized route", "auth_url_wrong"),
)  # fmt: skip

# Plain English, for providers that have no row above.
PHRASES = (
    W("", r"secret.{0,40}\bexpired|expired.{0,20}secret", "client_secret_expired"),
    W("", r"(client|\bid|_id)'?,? (or|and|and/or) .{0,30}(secret|credentials|password)|id/secret|either the client", "client_credentials_rejected", _EITHER),
    W("", r"(invalid|wrong|incorrect|bad) (client[ _])?secret|secret.{0,50}(invalid|incorrect|not match|not valid)", "client_secret_wrong"),
    W("", r"(unknown|no such|disabled) client|client.{0,50}(not found|not exist|is disabled|is unknown)", "client_unknown"),
    W("", r"(unknown|invalid) (realm|tenant)|(realm|tenant).{0,60}(not found|not exist)", "realm_unknown"),
    W("", r"missing.{0,30}grant_type|grant_type.{0,30}(missing|required)|x-www-form-urlencoded", "token_request_malformed"),
    W("", r"grant.type.{0,50}(not allowed|not supported|not enabled)|(unsupported|unauthori[sz]ed|provided) grant.type", "grant_not_allowed"),
    W("", r"auth(entication)?.method.{0,60}(not allowed|not supported|mismatch)", "auth_method_unsupported"),
    W("", r"(invalid|unknown|missing) audience|audience.{0,80}(not allowed|whitelisted|required|invalid)", "audience_not_allowed"),
)  # fmt: skip

# RFC 6749 section 5.2, and RFC 8707.
STANDARD = (
    W("", r"=\"?invalid_token\b|no access token provided", "auth_url_wrong", "client_credentials_rejected"),  # a resource answered
    W("", r"=invalid_scope\b|=consent_required\b", "scope_not_allowed"),
    W("", r"=invalid_(target|resource)\b", "audience_not_allowed"),
    W("", r"=invalid_client\b", "client_credentials_rejected", _EITHER),
    W("", r"=unsupported_grant_type\b", "grant_not_allowed"),
    W("", r"=unauthorized_client\b.*credentials", "client_credentials_rejected", _EITHER),
    W("", r"=unauthorized_client\b", "grant_not_allowed", "client_credentials_rejected"),
    W("", r"=invalid_grant\b", "client_credentials_rejected", "client_secret_wrong grant_not_allowed"),
    W("", r"^40[01] .*=invalid_request\b", "token_request_malformed"),
    W("", r"=(temporarily_unavailable|server_error)\b", "identity_unavailable"),
)  # fmt: skip
