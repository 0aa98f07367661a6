from typing import Any

from django import template

from qadra.operations import overview as figures
from qadra.web.admin_site.site import actor_of

register = template.Library()


@register.inclusion_tag("admin/overview.html", takes_context=True)
def overview(context: template.Context) -> dict[str, Any]:
    return figures.context_for(actor_of(context["request"]))
