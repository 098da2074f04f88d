"""What ClippyOps knows about a product that it ships a script for."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from itertools import dropwhile

from probes.core.capture.formats.captured import Capture
from probes.core.scripts.script import Key
from probes.core.targets.site import Found, Site

ENV_PREFIX = "CLIPPY_"  # what each name in an exported .env file starts with, whatever the adapter
KEY_HEADER = Key(
    "key_header",
    default="Authorization",
    help="The header that carries the key. Authorization sends it as a bearer token; any other gets the bare key.",
    example="X-API-Key",
)
API_KEY = Key("api_key", secret=True, help="Sent in the header that key_header names, when set.")
STOPS_FOR_A_VAR = "If the evidence names a var, the script stopped on purpose: correct that var instead."

# What the reader mended in more than one script.
SIGNALS_CUTS = (
    "It signals a reply that was cut off or failed part-way, so that it is asked for again. "
    "This version has the half reply scored by default."
)
SIGNALS_NOT_REPLIES = "It signals the texts that you have listed as not being replies, which this version has scored."


@dataclass(frozen=True)
class TokenRules:
    """What a target asks of a bearer token. Blank means that nothing is known."""

    default_scope: str = ""
    jwt_algorithm: str = ""
    reads_scope_string_only: bool = False  # it ignores `scp`, `roles`, and a `scope` that is a list


@dataclass(frozen=True)
class CurlForms:
    """A target's requests as curl commands, made from an environment's vars, a prompt and curl's flags."""

    chat_request: Callable[[Mapping[str, str], str, str], str]
    end_pattern: str  # for grep -E: what a whole stream has
    token_request: Callable[[Mapping[str, str], str], str] | None = None


@dataclass(frozen=True)
class Target:
    """With its defaults, this is a target of which nothing is known, as an uploaded script's is."""

    name: str = ""
    title: str = "The target"
    keys: tuple[Key, ...] = ()
    dialect: str = ""  # what it answers in
    advice: Mapping[str, str] = field(default_factory=dict)  # for a cause code, what to add to its fix
    token: TokenRules = TokenRules()
    chat_path: str = ""
    prompt_units: int | None = None  # the longest prompt that it takes, in UTF-16 units
    request_fields: frozenset[str] = frozenset()  # of its chat request, by which another script's is recognised
    errors: Mapping[tuple[int, str], str] = field(default_factory=dict)  # a status and its `error`, and their cause
    serves_model: bool = False  # it is the model server, not an app in front of one
    rewrites_reply: bool = False  # the request that post_process makes gives the text that a user is left with
    system_prompt_var: str = ""
    curl: CurlForms | None = None
    # For the SHA-256 of each earlier release of its script, oldest first, what the next one mended.
    mends: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # What other tools call each key, and each part that `join_parts` makes a key from, such as a base URL.
    usual_names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # Takes imported values and the names of the script's keys. It returns the values, less the parts that it used.
    join_parts: Callable[[Mapping[str, str], Collection[str]], dict[str, str]] | None = None
    # Whether this app is at an address, or made a capture. Targets are asked in bundled.py's order, model servers last.
    discover: Callable[[Site], Found | None] | None = None
    from_capture: Callable[[Capture], Found | None] | None = None

    def mended_since(self, digest: str) -> tuple[str, ...]:
        """Return what today's script mends of the release with this SHA-256."""
        releases = dropwhile(lambda release: release != digest, self.mends)
        return tuple(sentence for release in releases for sentence in self.mends[release])
