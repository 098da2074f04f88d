"""Finding the vars and secrets that a script reads."""

import re
from collections import defaultdict
from collections.abc import Iterable

from probes.core.scripts import defaults, outline, tree
from probes.core.scripts.reads import Reads
from probes.core.scripts.script import KEY_NAME, Key


def find(source: str) -> tuple[Key, ...]:
    """Return the keys in the order of their first use; none if the script does not parse."""
    try:
        reads = Reads(tree.parse(source))
    except SyntaxError:
        return ()
    # For each key, the default at each place where the script can do without it.
    fallbacks: dict[tuple[str, bool], set[str | None]] = defaultdict(set)
    for read in reads.all():
        name = tree.text_of(reads.resolved(read.key))
        if name and KEY_NAME.fullmatch(name):
            texts = fallbacks[name, reads.section(read.holder) == "secrets"]
            if not read.required:
                texts.add(defaults.as_text(reads.resolved(read.default)) if read.default else None)
    return tuple(_key(name, secret, texts) for (name, secret), texts in fallbacks.items())


def never_read(source: str, candidates: Iterable[Key]) -> list[Key]:
    """Return those of `candidates` that the script does not read.

    Where it works out keys' names as it runs, it may read any key that one of its strings names.
    """
    try:
        reads = Reads(tree.parse(source))
    except SyntaxError:
        return list(candidates)
    named = {(reads.section(read.holder), tree.text_of(reads.resolved(read.key))) for read in reads.all()}
    words = {word for text in outline.of(source).literals for word in KEY_NAME.findall(text)}

    def may_be_read(key: Key) -> bool:
        section = "secrets" if key.secret else "vars"
        if (section, key.name) in named:
            return True
        return key.name in words and ((section, None) in named or reads.used_whole(section))

    return [key for key in candidates if not may_be_read(key)]


def _key(name: str, secret: bool, fallbacks: set[str | None]) -> Key:
    url = not secret and bool(re.search(r"(^|_)url$", name, re.IGNORECASE))
    if not fallbacks:
        return Key(name, secret, required=True, url=url, free=True)
    default = next(iter(fallbacks)) if len(fallbacks) == 1 else None
    if secret and default:
        default = None  # it stays in the script: it must not be shown or exported as a plain value
    return Key(name, secret, default=default, url=url, free=True)
