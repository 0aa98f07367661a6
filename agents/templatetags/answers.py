from functools import cache
from typing import Any

from django import template
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt

from qadra.core import jsonvalues

register = template.Library()


@cache
def _parser() -> MarkdownIt:
    """Return a parser with HTML and images off. An image would send what a model put in its URL to another host."""
    return MarkdownIt("js-default", {"breaks": True}).disable("image")


@register.filter
def markdown(text: str | None) -> SafeString:
    return mark_safe(_parser().render(text or ""))


@register.filter
def plain(value: Any) -> str:
    """Return a JSON value as text."""
    return value if isinstance(value, str) else jsonvalues.dumps(value, spaced=True)


@register.filter
def pairs(value: dict[str, Any]) -> list[tuple[str, Any]]:
    """Return a dictionary's items. In a template, `value.items` would find the data's own key of that name."""
    return list(value.items())
