"""What Clippy's settings are called in the files that people import."""

from collections.abc import Collection, Mapping

CHAT_PATH = "/api/chat"

USUAL_NAMES = {
    "auth_url": ("TOKEN_URL", "TOKEN_URI", "TOKEN_ENDPOINT", "ACCESS_TOKEN_URL", "OAUTH_TOKEN_URL", "OIDC_TOKEN_URL"),
    "endpoint": ("CHAT_URL", "CHAT_ENDPOINT"),
    "scope": ("M2M_SCOPE", "OAUTH_SCOPE"),
    "audience": ("M2M_AUDIENCE", "OAUTH_AUDIENCE"),
    "client_id": ("M2M_CLIENT_ID", "OAUTH_CLIENT_ID"),
    "client_secret": ("M2M_CLIENT_SECRET", "OAUTH_CLIENT_SECRET"),
    "base_url": ("BASE_URL", "CLIPPY_URL", "CLIPPY_BASE_URL"),
}


def join_parts(imported: Mapping[str, str], _keys: Collection[str]) -> dict[str, str]:
    values = dict(imported)
    if "endpoint" not in values and "://" in values.get("base_url", ""):
        base = values.pop("base_url").strip().rstrip("/")
        values["endpoint"] = base.removesuffix(CHAT_PATH).removesuffix("/api") + CHAT_PATH
    return values
