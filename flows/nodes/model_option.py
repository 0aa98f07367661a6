"""The `model` option of a node, and who may name a model connection that is only for some roles."""

from collections.abc import Iterator
from typing import Annotated

from flows.graph.keys import widget
from flows.graph.spec import Finding
from flows.graph.templates import Text
from flows.nodes.contract import NodeError, Step
from qadra import connections
from qadra.core.actors import Actor
from qadra.core.errors import QadraError, did_you_mean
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
    """Yield why the node would find no model to call now, or may not find the one that it names."""
    if option and not option.is_literal:
        return
    name = written_name(option)
    try:
        model = resolution.resolve(actor.tenant.pk, name)[0]
        model.provider.require_installed()
    except QadraError as error:
        yield Finding("model", error.message, awaits_setup=not name)
        return
    if not model.endpoint and (missing := model.provider.missing_variables()):
        advice = f"set {' and '.join(missing)} where Qadra runs, or use a model connection"
        yield Finding("model", f'the model "{model.name}" is not set up; {advice}', awaits_setup=True)
    connection = resolution.connection_of(actor.tenant.pk, name) if name else None
    if name and connection and connections.may_use(actor, connection):
        listed = [f"{connection.name}:{model}" for model in resolution.options_of(connection).models]
        if listed and name not in listed:
            advice = did_you_mean(name, listed) or "; check the name, or have an admin add it to the connection"
            yield Finding("model", f'the model "{name}" is not one that the connection "{connection}" lists{advice}')
