"""Everything that one turn needs to know about an environment, and what each setting is called."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote

from probes.core.config import values
from probes.core.errors import Invalid
from probes.core.reader.dialects import DIALECTS
from probes.core.reader.output import COUNTS_EXPECTED, NOT_REPLIES_VAR, TOKEN_COUNTS_VAR
from probes.core.scripts.script import Script

# The proxy's password is stored as a secret, but is none of the script's keys and is never exported.
PROXY_URL, PROXY_USER, PROXY_PASSWORD = "connection.proxy", "connection.proxy_user", "connection.proxy_password"
PROXY_SECRET_NAME = "proxy password"  # no key has a space in its name
TOLD_VARS = (NOT_REPLIES_VAR, TOKEN_COUNTS_VAR)  # what `Config.vars_to_send` adds, and so what an export may hold
_WITH_LOGIN = re.compile(r"""(\s*+["'“‘<`]?+(?:\w++://)?+)([^:/]*+):(.*)@([^@]*+)""", re.DOTALL)

_NAMES = {
    "adapter": "the adapter",
    "expect.issuer": "the expected issuer",
    "expect.audience": "the expected audience",
    "expect.scope": "the expected scope",
    "expect.not_replies": "the texts that are not replies",
    "connection.ca_bundle": "the CA bundle",
    PROXY_URL: "the proxy",
    PROXY_USER: "the proxy's user name",
    PROXY_PASSWORD: "the proxy's password",
}


@dataclass(frozen=True)
class Expect:
    """What is known of the target: what it requires of a token, and what it says instead of replying."""

    issuer: str = ""
    audience: str = ""
    scope: str = ""
    not_replies: str = ""  # one a line: texts that the app sends when it has no reply, such as a canned apology


@dataclass(frozen=True)
class Connection:
    ca_bundle: str = ""
    proxy: str = ""
    proxy_user: str = ""
    proxy_password: str = field(default="", repr=False)

    @property
    def proxy_login(self) -> tuple[str, ...]:
        """The user and the password, or nothing where there is no proxy to give them to."""
        login = (self.proxy_user, self.proxy_password)
        return login if self.proxy and any(login) else ()

    @property
    def settings(self) -> dict[str, str | None]:
        """Those that a new chatbot brings. An environment keeps its own proxy and CA where it brings none."""
        proxy = {PROXY_URL: self.proxy, PROXY_USER: self.proxy_user, PROXY_PASSWORD: self.proxy_password}
        found = (proxy if self.proxy else {}) | ({"connection.ca_bundle": self.ca_bundle} if self.ca_bundle else {})
        return {setting: value or None for setting, value in found.items()}


@dataclass(frozen=True)
class Config:
    script: Script
    vars: Mapping[str, str]
    secrets: Mapping[str, str] = field(repr=False)
    expect: Expect = Expect()
    connection: Connection = Connection()

    @property
    def all_secrets(self) -> dict[str, str]:
        """What must be masked: the script's secrets, and the proxy's password."""
        return {**self.secrets, PROXY_SECRET_NAME: self.connection.proxy_password}

    def vars_to_send(self, counts_expected: Callable[[], bool]) -> dict[str, str]:
        """The vars that the script runs with, here and on the platform: its own, and what its reader must be told.

        `counts_expected` says whether the target is known to send token counts.
        """
        known = {NOT_REPLIES_VAR: self.expect.not_replies} if self.script.has_reader else {}
        if self.script.dialect and DIALECTS[self.script.dialect].counts_at_end:
            known[TOKEN_COUNTS_VAR] = COUNTS_EXPECTED if counts_expected() else ""
        known |= {name: self.secrets.get(name, "") for name in self.script.hidden_vars}
        return dict(self.vars) | {name: self.vars.get(name) or value for name, value in known.items()}

    def problems(self) -> dict[str, str]:
        """Return what is wrong with each key that is missing or malformed."""
        found = {}
        for key in self.script.keys:
            value = (self.secrets if key.secret else self.vars).get(key.name, "")
            if key.required and not value:
                found[key.name] = "It has no value."
            elif key.url or not key.secret:
                try:
                    values.clean_var(key, value)
                except Invalid as error:
                    found[key.name] = str(error)
        return found


def plain_name(setting: str) -> str:
    """A var or a secret goes by its key: `vars.scope` is `scope`."""
    section, _, key = setting.partition(".")
    return key if section in ("vars", "secrets") else _NAMES.get(setting, setting)


def split_proxy_login(settings: Iterable[tuple[str, str | None]]) -> Iterator[tuple[str, str | None]]:
    """Move a user and a password out of the proxy's URL. They replace any that are given beside it."""
    pairs = list(settings)
    has_login = any(setting == PROXY_URL and _WITH_LOGIN.fullmatch(value or "") for setting, value in pairs)
    for setting, value in pairs:
        if setting == PROXY_URL and (login := _WITH_LOGIN.fullmatch(value or "")):
            yield from (
                (PROXY_URL, login[1] + login[4]),
                (PROXY_USER, unquote(login[2])),
                (PROXY_PASSWORD, unquote(login[3])),
            )
        elif not (has_login and setting in (PROXY_USER, PROXY_PASSWORD)):
            yield setting, value


def clean_proxy_url(value: str) -> str:
    if "@" in value:
        raise Invalid("Write the proxy's credentials as http://user:password@host:port, or give them separately.")
    return values.clean_url(value)


def clean_proxy_user(value: str) -> str:
    if ":" in value:
        raise Invalid("A user name cannot hold a colon. Give the password separately.")
    return values.clean_line(value)
