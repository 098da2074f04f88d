"""What one attempt left behind, redacted. The verdict and the diagnosis are functions of this alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from probes.core.config.settings import Expect
from probes.core.targets import bundled
from probes.core.targets.target import Target
from probes.core.wire.exchange import Exchange
from probes.core.wire.token import Token


class End(StrEnum):
    """How an attempt ended."""

    RETURNED = "returned"
    AUTHENTICATED = "authenticated"  # only the token was asked for
    RATE_LIMITED = "rate_limited"
    AUTH_ERROR = "auth_error"
    CONTENT_FILTERED = "content_filtered"
    TARGET_ERROR = "target_error"
    NETWORK = "network"
    CRASHED = "crashed"
    INVALID = "invalid"
    WRONG_RETURN = "wrong_return"
    MISSING_KEY = "missing_key"
    STATE_TOO_LARGE = "state_too_large"
    OUTPUT_TOO_LARGE = "output_too_large"
    BUSY_AT_DEADLINE = "busy_at_deadline"
    WAITING_AT_DEADLINE = "waiting_at_deadline"
    RUNNER_LOST = "runner_lost"
    CANCELLED = "cancelled"


SIGNALS = (End.RATE_LIMITED, End.AUTH_ERROR, End.CONTENT_FILTERED, End.TARGET_ERROR)


@dataclass(frozen=True)
class Ending:
    kind: End
    hook: str = ""
    message: str = ""
    output: str | None = None
    retry_after: float | None = None
    traceback: str = ""


@dataclass(frozen=True)
class Evidence:
    ending: Ending
    exchanges: tuple[Exchange, ...] = ()
    profile: str = ""
    prompt: str = ""
    continued: bool = False
    vars: Mapping[str, str] = field(default_factory=dict)
    expect: Expect = field(default_factory=Expect)
    proxy: str = ""
    padded_secrets: tuple[str, ...] = ()
    output_is_literal: bool = False  # the output is blank, or stands in the script word for word
    has_auth: bool = False
    token: Token | None = None
    last_accepted: Token | None = None
    untapped_after: int | None = None  # the last exchange before a connection that the tap cannot read
    discovered_url: str = ""
    speaks_tls: bool = False
    secret_names: tuple[str, ...] = ()
    counts_expected: bool = False  # no exchange has token counts, and this environment's validated reply had them
    output_masked: bool = False  # a secret was masked in the script's output
    has_proxy_password: bool = False
    asks_for_certificate: bool = False  # in a handshake of our own, the server asked for a client certificate

    @property
    def target(self) -> Target:
        return bundled.target(self.profile)
