"""Scripts and their diffs, as pages show them."""

from dataclasses import dataclass

from django.utils.html import escape
from django.utils.safestring import SafeString
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import DiffLexer, PythonLexer

from probes.core.scripts import assembly
from probes.core.text import visible


@dataclass(frozen=True)
class Listing:
    """A script in numbered lines, for adapters/listing.html."""

    before: SafeString
    reader: SafeString  # not highlighted, which would take longer than the rest of the page
    after: SafeString
    reader_lines: range
    is_todays_reader: bool


def listing(source: str) -> Listing:
    before, reader, after = assembly.parts(source)
    lines = assembly.reader_lines(source)
    plain = escape(visible(reader.replace("\r\n", "\n")))
    return Listing(
        _numbered(_python(before), 1),
        _numbered(plain, lines.start),
        _numbered(_python(after), lines.stop),
        lines,
        assembly.is_todays_reader(source),
    )


def diff(text: str) -> SafeString:
    """Pygments escapes what it highlights."""
    html = highlight(visible(text), DiffLexer(), HtmlFormatter())
    return SafeString(html.replace("<pre>", '<pre tabindex="0">', 1))


def _python(code: str) -> str:
    shown = visible(code.replace("\r\n", "\n"))
    return highlight(shown, PythonLexer(stripnl=False), HtmlFormatter(nowrap=True)) if code else ""


def _numbered(html: str, first: int) -> SafeString:
    lines = enumerate(html.removesuffix("\n").split("\n") if html else (), first)
    return SafeString("".join(f'<span id="line-{at}" data-number="{at}">{line}\n</span>' for at, line in lines))
