"""What the user docs show. Only that is recorded of a release, since everything else may change."""

import functools
import re

from tests.support.site import ROOT

_FOR_DEVELOPERS = ("architecture.md", "performance.md")


@functools.cache
def text():
    pages = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    return "\n".join(page.read_text() for page in pages if page.name not in _FOR_DEVELOPERS)


@functools.cache
def names():
    """Return every word that is set as code."""
    code = re.findall(r"```.*?```|`.*?`", text(), re.DOTALL)
    return set(re.findall(r"\w+", " ".join(code)))


def paths():
    """Return whatever is written like the path of an address, be it ours or a target's."""
    return sorted(set(re.findall(r"(?:`|GET |https?://[^/\s]+|URL>)(/[\w./-]++)(?!\{)", text())))


def python_example():
    return re.search(r"```python\n(.*?)```", text().partition("## From Python")[2], re.DOTALL)[1]
