"""The filters for texts and numbers. They need neither settings nor a database."""

import re

from django import template
from django.utils.html import escape
from django.utils.safestring import SafeString

from probes.core import text

register = template.Library()


@register.filter
def visible(value: object) -> str:
    return "" if value is None else text.visible(str(value))


@register.filter
def excerpt(value: str, length: int) -> str:
    return text.visible(text.excerpt(value, length))


@register.filter
def beginning(value: str, length: int) -> str:
    """Unlike an excerpt, it keeps the text's line breaks and spaces."""
    return text.visible(value[:length]) + ("…" if len(value) > length else "")


@register.filter
def prose(value: str) -> SafeString:
    """For the product's own messages, which put `names` between backticks."""
    return SafeString(re.sub("`([^`]+)`", r"<code>\1</code>", escape(visible(value))))


@register.filter
def number(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}"


register.filter(text.counted)
