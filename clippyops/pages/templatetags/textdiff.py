"""`before|changes_in_context:after`, for a long value's diff."""

from django import template

from clippyops.pages.parts.textdiff import changes_in_context

register = template.Library()
register.filter(changes_in_context)
