"""A stand-in OpenID provider on loopback, whose every answer a test can change."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import jwt
from django.test import Client

CLIENT_SECRET = "the-dashboards+secret"
DISCOVERY = "/.well-known/openid-configuration"
LOGIN = "/accounts/oidc/sso/login/"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, body = self.server.answers[self.path]
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass


class Provider(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.issuer = f"http://127.0.0.1:{self.server_port}"
        self.document = {"issuer": self.issuer, "jwks_uri": f"{self.issuer}/keys"}
        self.document |= {
            f"{name}_endpoint": f"{self.issuer}/{name}" for name in ("authorization", "token", "userinfo")
        }
        self.answers = {DISCOVERY: (200, self.document)}
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def use(self, settings, address=None):
        settings.OIDC_ISSUER = address or self.issuer
        settings.OIDC_ROLES = {"red-team": "engineer", "ops": "operator", "leads": "admin"}
        app = {"provider_id": "sso", "name": "SSO", "client_id": "clippyops", "secret": CLIENT_SECRET}
        app["settings"] = {"server_url": settings.OIDC_ISSUER}
        settings.SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [app]}}

    def sign_in(self, sub="sub-1", *, userinfo=None, token_answer=None, **claims):
        """Return the page that the person ends on. `claims` go in the ID token."""
        usual = {"iss": self.document["issuer"], "aud": "clippyops", "exp": time.time() + 600, "sub": sub}
        id_token = jwt.encode(usual | {"preferred_username": "ann"} | claims, "k" * 32)
        self.answers["/token"] = token_answer or (200, {"access_token": "access", "id_token": id_token})
        self.answers["/userinfo"] = (200, {"sub": sub} if userinfo is None else userinfo)
        client = Client()
        started = client.post(LOGIN)
        if started.status_code != 302:
            return started
        (state,) = parse_qs(urlsplit(started.url).query)["state"]
        return client.get(f"{LOGIN}callback/", {"code": "code", "state": state}, follow=True)
