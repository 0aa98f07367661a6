"""The names of a tenant's collections. One is made by the first thing that is put in it, and stays when emptied."""

from knowledge import access
from knowledge.models import NO_COLLECTION, Audience
from knowledge.selection import DEFAULT_COLLECTION, Selection
from qadra.core.actors import Actor
from qadra.core.errors import Invalid, NotFound, did_you_mean, first_few
from qadra.core.models import Tenant


def visible_to(actor: Actor) -> list[str]:
    """Return the collections in which something is, or was, for this member."""
    return sorted({DEFAULT_COLLECTION, *(each.collection for each in access.audiences_of(actor))} - {NO_COLLECTION})


def unknown(actor: Actor, selection: Selection) -> str | None:
    """Return a message if the selection names a collection that was never made, which would look like an empty one."""
    if not selection.collection:
        return None
    existing = _names(actor.tenant)
    if (name := next((name for name in selection.collection if name not in existing), None)) is None:
        return None
    known = visible_to(actor)
    return f'there is no collection "{name}"{did_you_mean(name, known) or f"; there are: {first_few(known, 20)}"}'


def require_known(actor: Actor, selection: Selection) -> Selection:
    if message := unknown(actor, selection):
        raise NotFound(message, code="unknown_collection")
    return selection


def require_spelling(tenant: Tenant, name: str) -> None:
    """Refuse to make a collection whose name differs from another's only in case."""
    existing = _names(tenant)
    if name not in existing and (twin := next((each for each in existing if each.lower() == name.lower()), None)):
        raise Invalid(f'the collection "{name}" is spelt "{twin}"')


def _names(tenant: Tenant) -> set[str]:
    return {DEFAULT_COLLECTION, *Audience.objects.filter(tenant=tenant).values_list("collection", flat=True).distinct()}
