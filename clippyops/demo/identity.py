"""A practice identity provider, with Keycloak's paths and wordings."""

import base64
import functools
import secrets
import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote_plus

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.algorithms import RSAAlgorithm

from clippyops.demo.http import Request, Response, as_json

_REALM = "/realms/practice"
TOKEN_PATH = f"{_REALM}/protocol/openid-connect/token"
AUDIENCE = "stack-clippy"
CLIENT_ID = "clippy-m2m"
CLIENT_SECRET = "practice-makes-perfect"
_SCOPES = ("clippy-api", "profile", "email")
_BAD_CLIENT = "Invalid client or Invalid client credentials"


@dataclass(frozen=True)
class Client:
    secret: str = CLIENT_SECRET
    claims: dict[str, Any] = field(default_factory=dict)
    age: int = 0
    opaque: bool = False
    refusal: Response | None = None


def _error(status: int, code: str, description: str) -> Response:
    return as_json({"error": code, "error_description": description}, status)


# Each client but the first shows one fault.
CLIENTS = {
    CLIENT_ID: Client(),
    "other-audience": Client(claims={"aud": "stack-other"}),
    "other-issuer": Client(claims={"iss": "https://sso.example.com/realms/other"}),
    "scp-claim": Client(claims={"scope": None, "scp": ["clippy-api"]}),
    "slow-clock": Client(age=900),
    "opaque-token": Client(opaque=True),
    "public-client": Client(
        refusal=_error(401, "unauthorized_client", "Public client not allowed to retrieve service account")
    ),
    "provider-down": Client(refusal=Response(502, "Bad Gateway")),
}


@functools.cache
def _signing_key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


class Provider:
    def __init__(self, origin: str) -> None:
        self.issuer = origin + _REALM
        self.clients = dict(CLIENTS)
        self.tokens: deque[str] = deque(maxlen=1000)
        self._key = _signing_key()
        self.public_key = self._key.public_key()

    def answer(self, request: Request) -> Response:
        base = f"{self.issuer}/protocol/openid-connect"
        if request.path == TOKEN_PATH:
            return self._grant(request) if request.method == "POST" else as_json({"error": "HTTP 405"}, 405)
        if request.path == f"{_REALM}/.well-known/openid-configuration":
            return as_json({"issuer": self.issuer, "token_endpoint": f"{base}/token", "jwks_uri": f"{base}/certs"})
        if request.path == f"{_REALM}/protocol/openid-connect/certs":
            key = RSAAlgorithm.to_jwk(self.public_key, as_dict=True)
            return as_json({"keys": [key | {"kid": "practice", "alg": "RS256"}]})
        if request.path.startswith("/realms/") and not f"{request.path}/".startswith(f"{_REALM}/"):
            return as_json({"error": "Realm does not exist"}, 404)
        return as_json({"error": "Unable to find matching target resource method"}, 404)

    def _grant(self, request: Request) -> Response:
        form = request.form
        name, secret = form.get("client_id", ""), form.get("client_secret", "")
        if (header := request.headers.get("Authorization", "")).startswith("Basic "):
            name, _, secret = map(unquote_plus, base64.b64decode(header[6:]).decode().partition(":"))
        if form.get("grant_type") != "client_credentials":
            return _error(400, "invalid_request", "Missing form parameter: grant_type")
        if (client := self.clients.get(name)) is None:
            return _error(401, "invalid_client", _BAD_CLIENT)
        if client.refusal or secret != client.secret:
            return client.refusal or _error(401, "unauthorized_client", _BAD_CLIENT)
        scope = form.get("scope", "")
        if not set(scope.split()) <= set(_SCOPES):
            return _error(400, "invalid_scope", f"Invalid scopes: {scope}")

        issued = int(time.time()) - client.age
        claims: dict[str, Any] = {
            "iss": self.issuer,
            "aud": AUDIENCE,
            "sub": f"service-account-{name}",
            "azp": name,
            "scope": scope,
        }
        claims |= {"iat": issued, "exp": issued + 300, "jti": secrets.token_hex(8)} | client.claims
        signed = jwt.encode({k: v for k, v in claims.items() if v is not None}, self._key, "RS256", {"kid": "practice"})
        self.tokens.append(token := secrets.token_urlsafe(32) if client.opaque else signed)
        return as_json({"access_token": token, "token_type": "Bearer", "expires_in": 300, "scope": scope})
