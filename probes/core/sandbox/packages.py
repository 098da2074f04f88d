"""The packages that a script finds on the platform."""

import sys

# httpx cannot be installed without the packages after it.
_BUNDLED = frozenset({"websockets", "httpx", "httpcore", "h11", "anyio", "certifi", "idna"})
_GONE_IN_3_12 = frozenset({"asynchat", "asyncore", "distutils", "imp", "smtpd"})


def on_platform(module: str) -> bool:
    package = module.partition(".")[0]
    return package in _BUNDLED or (package in sys.stdlib_module_names and package not in _GONE_IN_3_12)
