"""The `model` option of a node, and who may name a model connection that is only for some roles."""

from collections.abc import Iterator
from typing import Annotated

from flows.graph.keys import widget
from flows.graph.spec import Finding
from flows.graph.templates import Text
from flows.nodes.contract import NodeError, Step
from qadra import connections
from qadra.core.actors import Actor
from qadra.core.errors import QadraError
from qadra.llm import resolution

ModelOption = Annotated[Text | None, widget("model")]


def written_name(option: Text | None) -> str | None:
    """Return the model's name if it is written out. Whoever saves the flow must then be allowed its connection."""
    return option.source if option and option.is_literal and isinstance(option.source, str) else None


def render(option: Text | None, step: Step) -> str | None:
    """Return the model's name. One that comes from state must be allowed to whoever started the execution."""
    if not (option and (name := option.render(step.scope))):
        return None
    connection = None if option.is_literal else resolution.connection_of(step.context.tenant_id, name)
    if connection and connection.roles and not connections.may_use(step.context.actor(), connection):
        raise NodeError(f'the connection "{connection}" is only for the role {" or ".join(connection.roles)}')
    return name


def problems(option: Text | None, actor: Actor) -> Iterator[Finding]:
    """Yield why the node would find no model to call now."""
    try:
        if not option or option.is_literal:
            resolution.resolve(actor.tenant.pk, written_name(option))
    except QadraError as error:
        yield Finding("model", error.message, awaits_setup=not option)
