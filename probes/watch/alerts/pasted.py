"""Finding a destination's URL in what someone pasted or saved. No message repeats any of it."""

import re

from probes.core.errors import Invalid

LONGEST = 4000
_SCHEME = r"[a-z][a-z0-9]{0,31}://"
_URL = re.compile(rf"([\"'`<“‘]?)({_SCHEME}.*)", re.IGNORECASE)
_ANOTHER = re.compile(rf"[\s,][\"']?{_SCHEME}", re.IGNORECASE)
_CLOSERS = {"<": ">", "“": "”", "‘": "’"}


def url_in(text: str) -> str:
    """A title, comments, quotes and a leading `NAME=` or `- ` are passed over."""
    if len(text) > LONGEST:
        raise _refusal(f"This is over the limit of {LONGEST:,} characters.")
    lines = [line for line in text.splitlines() if not line.lstrip("\ufeff \t").startswith(("#", ";"))]
    found = [match for line in lines if (match := _URL.search(line))]
    if not found:
        raise _refusal("There is no URL here. Give a Slack or Teams webhook's address, or an Apprise URL.")
    if len(found) > 1 or _ANOTHER.search(found[0][2]):
        raise _refusal("There is more than one URL here. Add a destination for each.")
    quote, url = found[0].groups()
    if quote:
        url = url.rpartition(_CLOSERS.get(quote, quote))[0] or url
    url = re.split(r"\s+#(?:\s|$)", url)[0].strip()
    if not url.isprintable():
        raise _refusal("The URL holds an invisible character. Copy it again.")
    return url


def _refusal(problem: str) -> Invalid:
    return Invalid({"url": problem})
