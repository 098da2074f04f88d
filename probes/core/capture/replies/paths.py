"""The path by which a user names a place."""

import re
from collections import Counter
from collections.abc import Sequence

from probes.core.capture.replies.places import Move, Place
from probes.core.text import visible


def paths_of(places: Sequence[Place], *, is_stream: bool) -> list[str]:
    """A path starts with the kind of its frames or items only where another kind has the same field."""
    plain = [plain_path(place, is_stream=is_stream) for place in places]
    uses = Counter(plain)
    paths = []
    for place, path in zip(places, plain, strict=True):
        paths.append(visible(with_kinds(place, path) if uses[path] > 1 else path))
    return paths


def plain_path(place: Place, *, is_stream: bool) -> str:
    names = place.name.split("/") if place.is_element and place.name else []
    for step in place.steps:
        if step is Move.EACH:
            names.append("*")
        elif isinstance(step, str | int):
            names.append(str(step) or '""')
    return ".".join(names) or ("data" if is_stream else "body")


def with_kinds(place: Place, path: str) -> str:
    frames = [place.name] if place.name and not place.is_element else []
    return ":".join([*dict.fromkeys([*frames, *place.kinds]), path])


def names_in(path: str) -> list[str]:
    """Return the same names for `a.0.b`, `$.a[0].b`, `.a[0]["b"]` and `/a/0/b`."""
    path = re.sub(r"^\$(?=[.\[]|$)", "", path.strip().strip("'\"`").strip()).replace("[]", "[*]")
    names = (name.strip().strip("'\"") for name in re.split(r"[./:\[\]]", path))
    return [name for name in names if name]
