"""What a setting is called in a sentence."""

_NAMES = {
    "adapter": "the adapter",
    "expect.issuer": "the expected issuer",
    "expect.audience": "the expected audience",
    "expect.scope": "the expected scope",
    "expect.not_replies": "the texts that are not replies",
    "connection.ca_bundle": "the CA bundle",
    "connection.proxy": "the proxy",
    "connection.proxy_user": "the proxy's user name",
    "connection.proxy_password": "the proxy's password",
}


def plain_name(setting: str) -> str:
    """A var or a secret goes by its key: `vars.scope` is `scope`."""
    section, _, key = setting.partition(".")
    return key if section in ("vars", "secrets") else _NAMES.get(setting, setting)
