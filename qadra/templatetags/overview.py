from typing import Any

from django import template

from qadra.core.console.site import actor_of
from qadra.operations import overview as figures

register = template.Library()


@register.inclusion_tag("admin/overview.html", takes_context=True)
def overview(context: template.Context) -> dict[str, Any]:
    return figures.of(actor_of(context["request"]))
