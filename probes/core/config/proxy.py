"""The proxy's settings. Its password is stored as a secret, but is none of the script's keys and is never exported."""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from probes.core.config import values
from probes.core.errors import Invalid

URL, USER, PASSWORD = "connection.proxy", "connection.proxy_user", "connection.proxy_password"
SECRET_NAME = "proxy password"  # no key has a space in its name
_WITH_LOGIN = re.compile(r"""(\s*+["'“‘<`]?+(?:\w++://)?+)([^:/]*+):(.*)@([^@]*+)""", re.DOTALL)


def split_login(settings: Iterable[tuple[str, str | None]]) -> Iterator[tuple[str, str | None]]:
    """Move a user and a password out of the proxy's URL. They replace any that are given beside it."""
    pairs = list(settings)
    has_login = any(setting == URL and _WITH_LOGIN.fullmatch(value or "") for setting, value in pairs)
    for setting, value in pairs:
        if setting == URL and (login := _WITH_LOGIN.fullmatch(value or "")):
            yield from ((URL, login[1] + login[4]), (USER, unquote(login[2])), (PASSWORD, unquote(login[3])))
        elif not (has_login and setting in (USER, PASSWORD)):
            yield setting, value


def clean_url(value: str) -> str:
    if "@" in value:
        raise Invalid("Write the proxy's credentials as http://user:password@host:port, or give them separately.")
    return values.clean_url(value)


def clean_user(value: str) -> str:
    if ":" in value:
        raise Invalid("A user name cannot hold a colon. Give the password separately.")
    return values.clean_line(value)
