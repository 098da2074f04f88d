"""An alert as it is sent. Only its link is markup: the rest may be anyone's text, and must stay text."""

import html
import re
from dataclasses import dataclass

from probes.core.text import visible

# Services escape in different ways, and some not at all, so what they would act on is replaced. The order matters.
_REPLACEMENTS = (
    (r"<", "‹"),  # <!channel>, <@U123>, <at>, HTML
    (r">", "›"),
    (r"@", "(at)"),
    (r"&(?=#?\w+;)", "& "),  # an entity could spell any of those
    (r"://", "[:]//"),
    (r"(?i)(?<=www)\.", "[.]"),
    (r"\](?=[(\[:])", "] "),  # Markdown's links and images
    (r"`", "'"),
    (r"\*", "∗"),
    (r"~", "∼"),
    (r"\|(?=\|)", "| "),
    (r"(?<![^\W_])_|_(?![^\W_])", "ˍ"),  # inside a word, an underscore is not emphasis
    (r"^#", "＃"),
    (r"=\?", "= ?"),  # an encoded word in a mail's subject
)
_LEFT_OUT = "The rest is on the Alerts page."
_MARGIN = 30  # for what a service puts between the title and the body


@dataclass(frozen=True)
class Message:
    title: str
    lines: list[str]
    link: str
    tone: str  # one of Apprise's: info, success, warning, failure


def harmless(text: str) -> str:
    """Return `text` on one line, unable to mention anyone or to become a link or markup."""
    text = visible(" ".join(text.split()))
    for pattern, replacement in _REPLACEMENTS:
        text = re.sub(pattern, replacement, text)
    return text


def body(message: Message, markup: str, limit: int) -> str:
    """Return the body in `markup`: text, markdown or html. Lines go from the end until it fits; the link stays."""
    lines = [harmless(line) for line in message.lines]
    room = limit - len(harmless(message.title)) - _MARGIN
    text = _joined(lines, message.link, markup)
    while lines and len(text) > room:
        lines.pop()
        text = _joined([*lines, _LEFT_OUT], message.link, markup)
    return text


def _joined(lines: list[str], link: str, markup: str) -> str:
    if markup == "html":
        anchor = f'<a href="{html.escape(link)}">{html.escape(link)}</a>'
        return "<br>\n".join([*(html.escape(line, quote=False) for line in lines), anchor])
    if markup == "markdown":
        return "\n\n".join([*lines, f"[{link}]({link})"])
    return "\n".join([*lines, link])
