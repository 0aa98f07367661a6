from typing import Any
from uuid import UUID

from django import template
from django.utils.safestring import SafeString

from knowledge import reading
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
def document_link(source: Any) -> str:
    """Return the address that opens a cited passage in its document, or "" if it is from none."""
    try:
        return reading.link(UUID(str(source.document_id)), source.text, source.page)
    except ValueError:
        return ""


@register.filter
def pairs(value: dict[str, Any]) -> list[tuple[str, Any]]:
    """Return a dictionary's items. In a template, `value.items` would find the data's own key of that name."""
    return list(value.items())
