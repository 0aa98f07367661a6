"""The options by which a node names collections, metadata and readers."""

from collections.abc import Iterator
from typing import Annotated, Any
from uuid import UUID

from pydantic import AfterValidator, Field

from flows.graph.keys import Name, widget
from flows.graph.spec import Finding
from flows.graph.templates import Text, Value
from flows.nodes.basic import Object
from flows.nodes.contract import NodeError, Step
from knowledge import access, audiences, collections, confinement
from knowledge.models import NO_COLLECTION
from knowledge.selection import DEFAULT_COLLECTION, Placement, Selection
from qadra.core.actors import Actor, check_roles
from qadra.core.errors import Invalid
from qadra.core.schemas import RequestModel, parse


def _checked_if_written_out(schema: type[RequestModel], name: str) -> AfterValidator:
    def check(option: Value | Text) -> Value | Text:
        try:
            if option.is_literal and option.source:
                parse(schema, {name: option.source})
        except Invalid as error:
            raise ValueError(error.message.removeprefix(f'"{name}" ')) from None
        return option

    return AfterValidator(check)


def _well_formed(roles: list[str]) -> list[str]:
    try:
        return check_roles(roles)
    except Invalid as error:
        raise ValueError(error.message) from None


Roles = Annotated[list[Name], AfterValidator(_well_formed), widget("value")]
Collection = Annotated[Text, _checked_if_written_out(Placement, "collection")]
Metadata = Annotated[Object, _checked_if_written_out(Placement, "metadata")]
CollectionsOption = Annotated[
    Annotated[Value, _checked_if_written_out(Selection, "collection")] | None,
    Field(description="The only collection to search, or a list of them. By default, all."),
]
MetadataFilterOption = Annotated[
    Metadata | None, Field(description="Search only the documents that have these values, and no facts.")
]


def selection(step: Step, collection: Value | None, metadata: Object | None) -> Selection:
    """Return what a node's options select. A template that gives nothing is an error, and never means everything."""
    given: dict[str, Any] = {}
    for name, option in (("collection", collection), ("metadata", metadata)):
        if option and option.source:
            given[name] = option.render(step.scope)
            if given[name] in (None, "", [], {}):
                raise NodeError(f'"{name}" gave nothing, so nothing was searched')
    return parse(Selection, given)


def warnings(actor: Actor, collection: Value | None) -> Iterator[Finding]:
    """Yield a warning if a node that searches spells out a collection that was never made."""
    is_written_out = collection and collection.source and collection.is_literal
    selected = parse(Selection, {"collection": collection.source if collection and is_written_out else None})
    if message := collections.unknown(actor, selected):
        yield Finding("collection", message)


def confined(step: Step, selected: Selection) -> Selection:
    """Return the part of a selection that the step's execution may use. This reads the database."""
    return selected.within(confinement.of(step.context.execution_id))


def destination(step: Step, collection: Text | None) -> str:
    """Return the collection that a node writes to, if its execution may use it. This reads the database.

    What was drawn from one collection must not turn up in a search of another unless the node says so. So a node that
    names none gets `NO_COLLECTION` if its execution has retrieved from, or is confined to, others than the default.
    """
    if collection and collection.source:
        name = collection.render(step.scope)
        confined(step, parse(Selection, {"collection": name}))
        return name
    execution_id = step.context.execution_id
    is_allowed = DEFAULT_COLLECTION in (confinement.of(execution_id).collection or [DEFAULT_COLLECTION])
    is_unmixed = all(audience.collection == DEFAULT_COLLECTION for audience in access.retrieved_by(execution_id))
    return DEFAULT_COLLECTION if is_allowed and is_unmixed else NO_COLLECTION


def inherited_rule(actor: Actor, execution_id: UUID, roles: list[str]) -> audiences.Rule:
    """Return the rule that admits only holders of these roles who may read all that the execution has retrieved."""
    retrieved = access.retrieved_by(execution_id)
    return audiences.all_of([*map(audiences.rule_of, retrieved), audiences.rule_for(actor.tenant, roles)])
