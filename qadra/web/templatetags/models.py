from typing import Any

from django import template

from qadra.core.actors import ADMIN
from qadra.llm import resolution
from qadra.web import pages

register = template.Library()


@register.inclusion_tag("model_needed.html", takes_context=True)
def model_needed(context: template.Context) -> dict[str, Any]:
    """Render what to do if the tenant has no default model, and otherwise nothing."""
    actor = pages.actor_of(context["request"])
    if resolution.has_default(actor.tenant):
        return {}
    has_connections = resolution.model_connections(actor.tenant.pk).exists()
    return {"is_needed": True, "is_admin": actor.holds(ADMIN), "has_connections": has_connections}
