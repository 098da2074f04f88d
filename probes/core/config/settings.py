"""Everything that one turn needs to know about an environment."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from probes.core.config import proxy, values
from probes.core.errors import Invalid
from probes.core.scripts.script import Script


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
        return {**self.secrets, proxy.SECRET_NAME: self.connection.proxy_password}

    def problems(self) -> dict[str, str]:
        """Return what is wrong with each key that is missing or malformed."""
        found = {}
        for key in self.script.keys:
            value = (self.secrets if key.secret else self.vars).get(key.name, "")
            if key.required and not value:
                found[key.name] = "It has no value."
            elif not key.secret:
                try:
                    values.clean_var(key, value)
                except Invalid as error:
                    found[key.name] = str(error)
        return found
