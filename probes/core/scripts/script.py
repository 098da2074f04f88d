"""An adapter script, what it defines, and the vars and secrets that it reads."""

import ast
import hashlib
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

from probes.core.reader.place import Reply
from probes.core.scripts import assembly, reply_place, tree

KEY_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]{0,254}")
URL_READER = "reader.url_in"
_HOOKS = frozenset({"authenticate", "session_pre_process", "pre_process", "post_process", "call_target"})


@dataclass(frozen=True)
class Key:
    """One var or secret. An optional key whose `default` is None is left out while it is unset."""

    name: str
    secret: bool = False
    required: bool = False
    default: str | None = ""
    help: str = ""
    example: str = ""
    url: bool = False
    choices: tuple[str, ...] = ()
    free: bool = False  # we know nothing of its form, so it is kept as typed and may span lines

    @property
    def setting(self) -> str:
        return f"{'secrets' if self.secret else 'vars'}.{self.name}"


# The vars that the reader adds to a script's own. `Config.vars_to_send` adds those that nobody needs to type.
READER_KEYS = (
    Key(
        "cut_reply",
        default="signal",
        choices=("signal", "keep"),
        help="For a reply that was cut off: signal asks for it again, and keep scores the words that came.",
    ),
    Key(
        "quiet_tools",
        help="The scorer gets a line for each tool call. Name the tools to leave out, with commas between them.",
        example="search, get_time",
    ),
)


@dataclass(frozen=True)
class Script:
    name: str
    source: str
    keys: tuple[Key, ...] = ()
    bundled: bool = False
    generated: bool = field(default=False, compare=False)  # stored by the generator itself, from a capture
    hidden_vars: frozenset[str] = frozenset()  # URLs that are kept as secrets, though it reads only a var

    @property
    def is_ours(self) -> bool:
        """Whether ClippyOps wrote it and nobody edited it. Nothing in its source can claim that."""
        return self.bundled or self.generated

    @property
    def profile(self) -> str:
        """The name of the bundled target that the script talks to. An uploaded script has none."""
        return self.name if self.bundled else ""

    @property
    def hooks(self) -> frozenset[str]:
        """Which of the platform's five functions the script defines."""
        return outline(self.source).hooks

    @property
    def authenticates(self) -> bool:
        return "authenticate" in self.hooks

    @property
    def reads_history(self) -> bool:
        """Whether the script reads `previous_messages`."""
        return outline(self.source).reads_history

    @property
    def literals(self) -> frozenset[str]:
        """The script's string constants, without its docstrings."""
        return outline(self.source).literals

    @property
    def has_reader(self) -> bool:
        return outline(self.source).has_reader

    @property
    def dialect(self) -> str:
        """The one that its reader holds, if any."""
        return outline(self.source).dialect

    @property
    def reply_place(self) -> Reply:
        """Where its REPLY says that the text is, unless a dialect does."""
        return outline(self.source).reply_place if self.has_reader else {}

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.source.encode()).hexdigest()

    def key(self, name: str, *, secret: bool) -> Key | None:
        return next((key for key in self.keys if key.name == name and key.secret == secret), None)

    @property
    def hideable_urls(self) -> frozenset[str]:
        """The names under which a URL can be a var or a secret alike. An uploaded script can make one of any var."""
        own = (key.name for key in self.keys if not (key in READER_KEYS or self.key(key.name, secret=True)))
        return outline(self.source).hideable_urls.union(self.hidden_vars, () if self.bundled else own)

    def with_secret_urls(self, secrets: Collection[str]) -> "Script":
        """Return the script as it is beside secrets of these names: a URL that is among them is no var."""
        if not (hidden := {key.name for key in self.keys if not key.secret and key.name in secrets}):
            return self
        hidden &= self.hideable_urls
        keys = tuple(replace(key, secret=True, url=True) if key.name in hidden else key for key in self.keys)
        return replace(self, keys=keys, hidden_vars=frozenset(hidden - outline(self.source).hideable_urls))

    def with_defaults(self, values: Mapping[str, str], *, secret: bool) -> dict[str, str]:
        """Return the values that a probe runs with, which are also the ones that are exported."""
        filled = {}
        for key in self.keys:
            if key.secret != secret:
                continue
            if values.get(key.name):
                filled[key.name] = values[key.name]
            elif not key.required and key.default is not None:
                filled[key.name] = key.default
        return filled | {name: value for name, value in values.items() if not self.key(name, secret=secret)}


@dataclass(frozen=True)
class Outline:
    """What a script defines and mentions, read from its syntax tree so that a comment counts for nothing."""

    hooks: frozenset[str] = frozenset()
    literals: frozenset[str] = frozenset()
    reads_history: bool = False
    has_reader: bool = False
    dialect: str = ""
    reply_place: Reply = field(default_factory=dict)
    hideable_urls: frozenset[str] = frozenset()


@lru_cache(maxsize=64)  # every probe asks, each with a Script of its own
def outline(source: str) -> Outline:
    """A script that does not parse defines nothing."""
    try:
        module = tree.parse(assembly.without_reader(source))
    except SyntaxError:
        return Outline()
    strings = _literals(module)
    attributes = {node.attr for node in tree.nodes_of(module) if isinstance(node, ast.Attribute)}
    calls = (node for node in tree.nodes_of(module) if isinstance(node, ast.Call) and node.args)
    return Outline(
        hideable_urls=frozenset(tree.text_of(it.args[-1]) or "" for it in calls if tree.dotted(it.func) == URL_READER),
        hooks=frozenset(hook_lines(module)),
        literals=strings,
        reads_history="previous_messages" in attributes | strings,
        has_reader=bool(assembly.parts(source)[1]),
        dialect=assembly.dialect_in(source),
        reply_place=reply_place.find(module),
    )


def hook_lines(module: ast.Module) -> dict[str, int]:
    """Return the line of each hook that the script defines at its top level, with `def` or by assignment."""
    lines = {node.name: node.lineno for node in tree.own_nodes(module) if isinstance(node, tree.Function)}
    lines |= {name: value.lineno for name, value in tree.assignments(tree.own_nodes(module))}
    return {name: line for name, line in lines.items() if name in _HOOKS}


def _literals(module: ast.Module) -> frozenset[str]:
    """Return the script's string constants, without docstrings and other strings that stand alone."""
    alone = {node.value for node in tree.nodes_of(module) if isinstance(node, ast.Expr)}
    texts = (tree.text_of(node) for node in tree.nodes_of(module) if node not in alone)
    return frozenset(text for text in texts if text is not None)
