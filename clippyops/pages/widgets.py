"""Rendering form widgets without a template for each attribute list and option, which took a third of a page's time."""

from html import escape
from typing import Any

from django.forms.renderers import DjangoTemplates
from django.forms.utils import flatatt
from django.utils.html import format_html
from django.utils.safestring import SafeString


class Renderer(DjangoTemplates):
    def render(self, template_name: str, context: dict[str, Any], request: Any = None) -> str:
        if (widget := context.get("widget")) is None:
            return super().render(template_name, context, request)
        attributes, value = {"name": widget["name"], **widget["attrs"]}, widget["value"]
        if "optgroups" in widget:
            options = "".join(_option(it) for _, group, _ in widget["optgroups"] for it in group)
            return format_html("<select{}>{}</select>", flatatt(attributes), SafeString(options))
        if "type" in widget:
            return format_html(
                '<input type="{}" name="{}"{}>',
                widget["type"],
                widget["name"],
                flatatt({"value": value}) + flatatt(widget["attrs"]),
            )
        return format_html("<textarea{}>\n{}</textarea>", flatatt(attributes), value or "")


def _option(option: dict[str, Any]) -> str:
    value, label = escape(str(option["value"])), escape(str(option["label"]))
    return f'<option value="{value}"{" selected" * option["selected"]}>{label}</option>'
