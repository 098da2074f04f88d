"""Settings, from the environment. docs/settings.md describes each variable."""

import sys
from typing import Any
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

from clippyops.server import assets, datafolder
from clippyops.server.envvars import address, env, flag, group_roles, listed, number, whole_number
from probes.core.config import limits
from probes.core.sandbox.addresses import parse_allowlist

# Data and keys

DATA_DIR = datafolder.locate()
DATABASES: dict[str, dict[str, Any]] = {
    "default": env("DATABASE_URL", lambda url: environ.Env.db_url_config(url) if url else {})
    or {"ENGINE": "django.db.backends.sqlite3", "NAME": str(DATA_DIR / datafolder.DATABASE)}
}
EMBEDDED = DATABASES["default"]["ENGINE"].endswith("sqlite3")
if not (EMBEDDED or DATABASES["default"]["ENGINE"].endswith("postgresql")):
    raise ImproperlyConfigured("DATABASE_URL must start with postgres://. Leave it unset for the embedded database.")
WAL_BYTES = 8 * 1024 * 1024
if EMBEDDED:
    # Without WAL, IMMEDIATE and a long time-out, most concurrent writes fail. With FULL, a commit survives a power cut.
    # probes/db/checkpoints.py says why it makes the checkpoints itself.
    _pragmas = ("journal_mode=WAL", "synchronous=FULL", "wal_autocheckpoint=0", f"journal_size_limit={WAL_BYTES}")
    DATABASES["default"]["OPTIONS"] = {
        "init_command": "; ".join(f"PRAGMA {pragma}" for pragma in _pragmas),
        "transaction_mode": "IMMEDIATE",
        "timeout": 20,
    }
    DATABASES["default"]["CONN_MAX_AGE"] = None
else:
    DATABASES["default"].setdefault("OPTIONS", {}).setdefault("connect_timeout", 5)
    DATABASES["default"]["OPTIONS"]["pool"] = {"min_size": 1, "max_size": 12, "timeout": 8}
    DATABASES["default"]["CONN_HEALTH_CHECKS"] = True

ENCRYPTION_KEYS = env("CLIPPYOPS_ENCRYPTION_KEYS", listed)
ENCRYPTION_KEYS_FILE = DATA_DIR / "encryption.keys"
SECRET_KEY = env("CLIPPYOPS_SECRET_KEY", str)
if not (EMBEDDED or (SECRET_KEY and ENCRYPTION_KEYS)):
    raise ImproperlyConfigured(
        "With PostgreSQL, set CLIPPYOPS_SECRET_KEY and CLIPPYOPS_ENCRYPTION_KEYS, so that every replica has the same. "
        "`openssl rand -base64 48` makes one."
    )
if any(len(key) < 32 for key in ENCRYPTION_KEYS):
    raise ImproperlyConfigured(
        "Each of CLIPPYOPS_ENCRYPTION_KEYS needs 32 characters or more: `openssl rand -base64 48`."
    )
SECRET_KEY = SECRET_KEY or datafolder.secret_key(DATA_DIR)

# Probes and exports

ALLOWED_NETWORKS = env("CLIPPYOPS_ALLOWED_NETWORKS", parse_allowlist)
MAX_PROBES = env("CLIPPYOPS_MAX_PROBES", whole_number, "200")
WORKERS = env("CLIPPYOPS_WORKERS", whole_number, "1")
VALIDATION_HOURS = env("CLIPPYOPS_VALIDATION_HOURS", number, "24")
RETENTION_DAYS = env("CLIPPYOPS_RETENTION_DAYS", whole_number, "0")

PLATFORM_ACCOUNT = [
    env("PANW_RED_TEAM_CLIENT_ID", str) or env("PANW_MGMT_CLIENT_ID", str),
    env("PANW_RED_TEAM_CLIENT_SECRET", str) or env("PANW_MGMT_CLIENT_SECRET", str),
    env("PANW_RED_TEAM_TSG_ID", str) or env("PANW_MGMT_TSG_ID", str),
]
_platform = "https://api.sase.paloaltonetworks.com/ai-red-teaming"
PLATFORM_TOKEN_URL = env(
    "CLIPPYOPS_PLATFORM_TOKEN_URL", address, "https://auth.apps.paloaltonetworks.com/oauth2/access_token"
)
PLATFORM_ADAPTERS_URL = env("CLIPPYOPS_PLATFORM_ADAPTERS_URL", address, f"{_platform}/mgmt-plane")
PLATFORM_CHANNELS_URL = env("CLIPPYOPS_PLATFORM_CHANNELS_URL", address, f"{_platform}/data-plane/network-broker")
PLATFORM_SCANS_URL = env("CLIPPYOPS_PLATFORM_SCANS_URL", address, f"{_platform}/data-plane")
PLATFORM_SECONDS = env("CLIPPYOPS_PLATFORM_SECONDS", number, "130")  # activating runs a whole turn on the platform

# The web

DEBUG = env("CLIPPYOPS_DEBUG", flag, "off")
BASE_URL = env("CLIPPYOPS_BASE_URL", address)
_base = urlsplit(BASE_URL)
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *([_base.hostname] if _base.hostname else [])]
CSRF_TRUSTED_ORIGINS = [f"{_base.scheme}://{_base.netloc}"] if BASE_URL else []
CSRF_FAILURE_VIEW = "clippyops.pages.errors.csrf_failure"
SESSION_COOKIE_NAME, CSRF_COOKIE_NAME = "clippyops_session", "clippyops_csrf"  # cookies ignore ports
SESSION_COOKIE_AGE = 12 * 3600  # also how long a role from single sign-on can outlast its group
CSRF_COOKIE_HTTPONLY = True
DATA_UPLOAD_MAX_MEMORY_SIZE = 16 * 1024 * 1024  # 200 keys of 64 KB
# An uploaded file can hold secrets, so it is never spooled to disk.
FILE_UPLOAD_HANDLERS = ["django.core.files.uploadhandler.MemoryFileUploadHandler"]
FILE_UPLOAD_MAX_MEMORY_SIZE = limits.CAPTURE_BYTES + 512 * limits.KB  # a capture, and the rest of its form
if _base.scheme == "https":
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_SSL_HOST = _base.netloc
    SECURE_HSTS_SECONDS = 365 * 86400
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

INSTALLED_APPS = [
    "clippyops.accounts",
    "clippyops.pages",
    "probes.audit",
    "probes.adapters",
    "probes.environments",
    "probes.runs",
    "probes.exports",
    "probes.scans",
    "probes.scans.checks",
    "probes.scans.endpoint",
    "probes.scans.rehearsals",
    "probes.watch",
    "probes.watch.alerts",
    "probes.watch.notices",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django_ace",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
]
MIDDLEWARE = [
    "clippyops.server.health.middleware",
    "clippyops.server.logs.middleware",
    "clippyops.pages.security.middleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "clippyops.pages.repeats.middleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "clippyops.pages.unsent.UnsentFormMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "clippyops.pages.errors.RefusalMiddleware",
    "clippyops.api.gaps.GapMiddleware",
]
ROOT_URLCONF = "clippyops.urls"
WSGI_APPLICATION = "clippyops.wsgi.application"

STATIC_URL = "/static/"
STATICFILES_DIRS = [assets.STATIC]
WHITENOISE_USE_FINDERS = True
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [assets.TEMPLATES],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.messages.context_processors.messages",
                "clippyops.pages.parts.frame.context",
            ],
            "builtins": [
                "clippyops.pages.parts.words",
                "clippyops.pages.parts.tags",
                "clippyops.pages.parts.badges",
                "clippyops.pages.parts.next_steps",
                "django.templatetags.static",
            ],
        },
    }
]

# People

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = ACCOUNT_LOGOUT_REDIRECT_URL = "account_login"
LOGIN_REDIRECT_URL = "overview"
ACCOUNT_ADAPTER = "clippyops.accounts.signin.AccountAdapter"
ACCOUNT_LOGIN_METHODS = {"username"}
ACCOUNT_SIGNUP_FIELDS = ["username*", "password1*"]
ACCOUNT_USER_MODEL_EMAIL_FIELD = None
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_PRESERVE_USERNAME_CASING = False
ACCOUNT_SESSION_REMEMBER = True
ALLAUTH_TRUSTED_PROXY_COUNT = env("CLIPPYOPS_PROXY_COUNT", whole_number, "1" if _base.scheme == "https" else "0")
# Sign-in is throttled through the cache, which every worker must therefore share.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "cache",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    }
}

OIDC_ISSUER = env("CLIPPYOPS_OIDC_ISSUER", address)
OIDC_ROLES = env("CLIPPYOPS_OIDC_ROLES", group_roles)
OIDC_GROUPS_CLAIM = env("CLIPPYOPS_OIDC_GROUPS_CLAIM", str, "groups")
OIDC_CLIENT_ID = env("CLIPPYOPS_OIDC_CLIENT_ID", str)
_provider = {
    "provider_id": "sso",
    "name": "Single sign-on",
    "client_id": OIDC_CLIENT_ID,
    "secret": env("CLIPPYOPS_OIDC_CLIENT_SECRET", str),
    "settings": {
        "server_url": OIDC_ISSUER,
        "scope": env("CLIPPYOPS_OIDC_SCOPES", str.split, "openid profile email"),
        "oauth_pkce_enabled": True,
    },
}
SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [_provider] if OIDC_ISSUER else []}}
SOCIALACCOUNT_ADAPTER = "clippyops.accounts.sso.SocialAccountAdapter"
SOCIALACCOUNT_EMAIL_AUTHENTICATION = False

DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False

LOG_FORMAT = env("CLIPPYOPS_LOG_FORMAT", str.lower, "text" if sys.stderr.isatty() else "json")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"ours": {"()": "clippyops.server.logs.Formatter", "as_json": LOG_FORMAT == "json"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "ours"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "clippyops.requests": {"level": "INFO" if LOG_FORMAT == "json" else "WARNING"},
        "django": {"handlers": [], "level": "WARNING"},
        "django.security.DisallowedHost": {"level": "CRITICAL"},  # its advice is not ours; see pages/errors.py
        # These two would log paths, and the path of a one-time link is a credential.
        "django.request": {"level": "ERROR"},
        "django.server": {"handlers": [], "level": "CRITICAL"},
    },
}
