from typing import Any

from django import template
from django.utils.safestring import SafeString

from qadra.core import file_references, jsonvalues
from qadra.web.downloads import links
from qadra.web.markdown import render

register = template.Library()


@register.filter
def markdown(text: str | None) -> SafeString:
    """Return a reply as HTML. A flow's answer may be a file."""
    return links(file_references.in_text(text or "")) or render(text or "")


register.filter("downloads", links)


@register.filter
def plain(value: Any) -> str:
    """Return a JSON value as text."""
    return value if isinstance(value, str) else jsonvalues.dumps(value, spaced=True)


@register.filter
def pairs(value: dict[str, Any]) -> list[tuple[str, Any]]:
    """Return a dictionary's items. In a template, `value.items` would find the data's own key of that name."""
    return list(value.items())
