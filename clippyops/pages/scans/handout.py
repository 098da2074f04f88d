"""A scan's report as one HTML file. It has its own engine, since a file can be checked without the site's settings."""

from django.http import StreamingHttpResponse
from django.template import Context, Engine, Library

from clippyops.api import downloads
from clippyops.server import assets
from probes.scans.handout.content import Handout
from probes.scans.results.masks import Mask

register = Library()


@register.filter
def masked(text: str, mask: Mask) -> str:
    """It comes before any filter that shortens a text, which could leave half a secret."""
    return mask.text(text)


def html(handout: Handout) -> str:
    engine = Engine(dirs=[str(assets.TEMPLATES)], builtins=["clippyops.pages.parts.words", __name__])
    values = {"it": handout, "record": handout.record, "score": handout.score, "untested": handout.untested}
    context = Context(values | {"mask": handout.mask}, use_l10n=False, use_tz=False)
    return engine.get_template("scans/handout.html").render(context)


def download(name: str, handout: Handout) -> StreamingHttpResponse:
    return downloads.html(f"{name}-report", html(handout))
