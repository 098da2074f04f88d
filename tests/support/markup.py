"""A page's markup without the templates' line breaks, so that no test depends on where a line ends.

Otherwise a check that a sentence is absent would pass as soon as that sentence was wrapped.
"""

import re

import django.test

_BLOCK = (
    "(?:article|dd|details|div|dl|dt|fieldset|form|h[1-3]|li|nav|ol|p|pre|section|summary|table|t[dhr]|tbody|thead|ul)"
)
_TEXT_AS_IT_IS = r'<(pre|textarea)\b.*?</\1>|<(div|p) class="(?:reply|long-value|said|answered|note)".*?</\2>'
_PIECES = re.compile(rf"{_TEXT_AS_IT_IS}|(?P<layout>\s*\n\s*)", re.DOTALL)
_NO_SPACE_AFTER = re.compile(rf"(<(?!input|/)\w[^<>]*>|</{_BLOCK}>)\Z")
_NO_SPACE_BEFORE = re.compile(rf"</|<{_BLOCK}\b|>")


def unwrapped(html):
    def joined(match):
        if not match["layout"]:
            return match[0]
        tag_start = max(0, html.rfind("<", 0, match.start()))
        if _NO_SPACE_AFTER.match(html, tag_start, match.start()) or _NO_SPACE_BEFORE.match(html, match.end()):
            return ""
        return "\n" if match[0] == "\n" else " "  # with no indentation, it is a value's own line break

    return _PIECES.sub(joined, html)


class Client(django.test.Client):
    """A page's `text` is unwrapped. Its `content` is as it was sent."""

    def request(self, **request):
        response = super().request(**request)
        if response.get("Content-Type", "").startswith("text/html") and not response.streaming:
            response.text = unwrapped(response.text)
        return response
