"""Saving, importing and deleting flows."""

from pathlib import Path
from typing import Annotated, Any, Self

from django.conf import settings
from django.db import IntegrityError
from django.db.models import Q
from pydantic import (
    AfterValidator,
    Field,
    ModelWrapValidatorHandler,
    StrictBool,
    StrictInt,
    StringConstraints,
    ValidationError,
    model_validator,
)

from flows.engine.state_size import within_limit
from flows.graph import titles
from flows.graph.fields import ALWAYS_ACCEPTED
from flows.graph.flow_file import OPTIONS, UNSET, FlowFile, read_flow
from flows.graph.structure import Graph, Problem
from flows.graph.templates import TemplateError, Text
from flows.models import Flow, Head
from flows.nodes.contract import Node
from flows.nodes.registry import graph_of
from flows.services import access, checking, owners
from flows.services.cases import store
from flows.services.cases.format import Cases
from qadra import connections
from qadra.connections import kinds
from qadra.core import db
from qadra.core.actors import OPERATOR, Actor, check_roles
from qadra.core.errors import Conflict, Forbidden, Invalid, did_you_mean
from qadra.core.schemas import RequestModel, parse

EXAMPLES = Path(__file__).parents[1] / "examples"
VERSIONED = ("name", "description", "flow_data")
_EXPECTED = {
    "title": f"a template of at most {titles.MAX_TEMPLATE_LENGTH:,} characters",
    "owners": "a list of at most 100 user names",
}

FlowName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
UserName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=150)]


def _check_template(title: str) -> str:
    try:
        Text(title)
    except TemplateError as error:
        raise ValueError(f"is not a template: {error.message}") from None
    return title.strip()


class FlowChanges(RequestModel):
    """What is left out stays as it is."""

    name: FlowName = "Untitled"
    description: str = Field("", max_length=10_000)
    flow_data: dict[str, Any] = Field({"nodes": [], "edges": []}, description="A ReactFlow graph, stored as given.")
    is_active: StrictBool = True
    run_roles: Annotated[list[str], Field(max_length=100), AfterValidator(check_roles)] | None = Field(
        None, description="Who may start it. Null: everyone. Empty: only other flows."
    )
    is_tool: StrictBool = Field(True, description="Whether chat and MCP offer it.")
    title: Annotated[str, Field(max_length=titles.MAX_TEMPLATE_LENGTH), AfterValidator(_check_template)] = Field(
        "", description="A template that makes each execution's title from its input, such as `Order {{ order }}`."
    )
    owners: Annotated[list[UserName], Field(max_length=100)] | None = Field(
        None, description="The members who are emailed when it fails. Null: whoever created it. Empty: nobody."
    )
    version: StrictInt | None = Field(None, description="The version that was edited. If it is not the latest: 409.")
    cases: Cases = Field([], description="Tests to add. Each replaces the one of its name.")
    _unusable: tuple[str, ...] = ()

    @model_validator(mode="wrap")
    @classmethod
    def _read(cls, data: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        try:
            return validate(data)
        except ValidationError as error:
            unusable = _EXPECTED.keys() & {problem["loc"][0] for problem in error.errors() if problem["loc"]}
            if not unusable or "flow_data" not in data:
                raise
        changes = validate({key: value for key, value in data.items() if key not in unusable})
        changes._unusable = tuple(key for key in sorted(unusable) if data[key] is not None)
        return changes

    @property
    def is_file(self) -> bool:
        """Whether it brings a graph. Its title and owners may be from elsewhere, so their faults are only warnings."""
        return "flow_data" in self.model_fields_set

    def columns(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.model_fields_set - {"version", "cases"}}


class NewFlow(FlowChanges):
    name: FlowName


def create(actor: Actor, fields: NewFlow) -> Flow:
    actor.require(OPERATOR, to="edit flows")
    values = _columns(actor, fields)
    flow = Flow(tenant=actor.tenant, created_by=actor.user, **{"flow_data": fields.flow_data, **values})
    _read_graph(actor, flow)
    _check_title(flow, fields)
    with db.writing():
        _save(actor, flow, as_version=True)
        store.put(actor, flow, fields.cases)
    return _with_warnings(actor, flow, fields)


def update(actor: Actor, flow: Flow, changes: FlowChanges) -> Flow:
    """Save changes to a flow. A new name, description or graph makes a new version, and other changes do not."""
    actor.require(OPERATOR, to="edit flows")
    values = _columns(actor, changes, flow)
    if "flow_data" in values:
        graph_of(values["flow_data"])  # read it before taking the lock
    with db.writing():
        flow = _locked(flow)
        if changes.version not in (None, flow.version):
            message = f'"{flow}" was saved as version {flow.version} after you opened version {changes.version}'
            raise Conflict(message, code="version_conflict", details={"version": flow.version})
        old_title = flow.title
        for name, value in values.items():
            setattr(flow, name, value)
        if "flow_data" in values:
            _read_graph(actor, flow)
        if flow.title != old_title:
            _check_title(flow, changes)
        if as_version := not values.keys().isdisjoint(VERSIONED):
            flow.version += 1
        _save(actor, flow, as_version=as_version)
        store.put(actor, flow, changes.cases)
    return _with_warnings(actor, flow, changes)


def delete(actor: Actor, flow: Flow) -> None:
    """Delete a flow and its executions, unless one of them is unfinished."""
    actor.require(OPERATOR, to="delete flows")
    with db.writing():
        flow = _locked(flow)
        # A parent may be yet to read the result of a child that has ended.
        if Head.objects.filter(pk__in=flow.executions.values("root_id")).exists():
            raise Conflict(f'"{flow}" has an unfinished execution; cancel it first', code="flow_in_use")
        flow.delete()


def import_file(actor: Actor, file: FlowFile) -> Flow:
    """Add the flow, or save it as the next version of the one with its name. An unchanged file changes nothing."""
    fields = parse(NewFlow, file.as_json())
    flow = access.flows(actor).filter(name=fields.name).first()
    if flow is None:
        return create(actor, fields)
    if all(getattr(flow, name) == value for name, value in _columns(actor, fields, flow).items()):
        store.put(actor, flow, fields.cases)
        return _with_warnings(actor, flow, fields)
    return update(actor, flow, fields)


def export(flow: Flow, *, cases: bool = True) -> FlowFile:
    content = {name: getattr(flow, name) for name in VERSIONED}
    options = {name: getattr(flow, name) for name in OPTIONS}
    options = {name: value for name, value in options.items() if (name, value) not in UNSET.items()}
    tests = [row.content for row in flow.cases.order_by("created_at", "name")] if cases else []
    return FlowFile(**content, options=options, cases=tests)


def examples() -> list[FlowFile]:
    return [read_flow(path, settings.QADRA_RAILS) for path in sorted(EXAMPLES.glob("*.json"))]


def import_examples(actor: Actor) -> list[Flow]:
    """Import the example flows whose names the tenant does not use yet."""
    taken = set(access.flows(actor).values_list("name", flat=True))
    return [import_file(actor, example) for example in examples() if example.name not in taken]


def require_authority(actor: Actor, graph: Graph[Node]) -> None:
    """Require that the actor may use the graph's connections and its agents' flows: its nodes use them for anyone."""
    offered = {name for _, node in graph.every_node() for name in node.flows_as_tools()}
    for flow in Flow.objects.filter(tenant=actor.tenant, name__in=offered).only("name", "run_roles"):
        if flow.run_roles:  # with none, it is for everyone or for other flows
            actor.require(*flow.run_roles, to=f'edit a flow that gives "{flow}" to an agent')
    used = {name for _, node in graph.every_node() for name in node.connection_names()}
    models = {name.partition(":")[0] for _, node in graph.every_node() if (name := node.model_name())}
    for connection in actor.tenant.connections.filter(Q(name__in=used) | Q(name__in=models, kind=kinds.MODEL)):
        if not connections.may_use(actor, connection):
            roles = " or ".join(connection.roles)
            raise Forbidden(f'you need the role {roles} to edit a flow that uses the connection "{connection}"')


def _columns(actor: Actor, changes: FlowChanges, flow: Flow | None = None) -> dict[str, Any]:
    """Return the columns to set."""
    values, current = changes.columns(), flow.owners if flow else None
    if changes.owners:
        known, unknown = owners.look_up(actor.tenant, changes.owners, current=current)
        if unknown and not changes.is_file:
            raise Invalid(f'"owners" {unknown[0]}', details={"owners": unknown[0]})
        values["owners"] = known or current
    return values


def _check_title(flow: Flow, changes: FlowChanges) -> None:
    if not changes.is_file and (cause := _title_problem(flow)):
        raise Invalid(f'"title" {cause}', details={"title": cause})


def _title_problem(flow: Flow) -> str | None:
    """Return what the title reads that the flow's input cannot have."""
    inputs = [field.name for field in graph_of(flow.flow_data).inputs] if flow.title else []
    if inputs and (unknown := sorted(Text(flow.title).names - {*inputs, *ALWAYS_ACCEPTED})):
        return f'reads "{unknown[0]}", which is not an input of the saved flow{did_you_mean(unknown[0], inputs)}'
    return None


def _with_warnings(actor: Actor, flow: Flow, changes: FlowChanges) -> Flow:
    """Add the faults of a file's references, title and owners to its problems. They are for this reply alone."""
    if changes.is_file:
        found = [f'"{key}" was left out, since it is not {_EXPECTED[key]}' for key in changes._unusable]
        if changes.owners:
            unknown = owners.look_up(flow.tenant, changes.owners, current=flow.owners)[1]
            found += [f'"owners" {cause}' for cause in unknown]
        if cause := _title_problem(flow):
            found.append(f'"title" {cause}')
        warnings = [*checking.on_saving(actor, changes.flow_data), *(Problem(None, "warning", each) for each in found)]
        flow.problems = [*flow.problems, *map(vars, warnings)]
    return flow


def _locked(flow: Flow) -> Flow:
    return db.one(Flow.objects.select_for_update().filter(pk=flow.pk), "flow")


def _read_graph(actor: Actor, flow: Flow) -> None:
    flow.flow_data = within_limit(flow.flow_data, settings.QADRA_RAILS, "the flow")
    graph = graph_of(flow.flow_data)
    require_authority(actor, graph)
    nodes = flow.flow_data.get("nodes")
    flow.node_count = len(nodes) if isinstance(nodes, list) else 0
    flow.problems = [vars(problem) for problem in graph.problems]


def _save(actor: Actor, flow: Flow, *, as_version: bool) -> None:
    try:
        flow.save()
    except IntegrityError:
        raise Conflict(f'there is a flow named "{flow}" already', code="name_taken") from None
    if as_version:
        content = {name: getattr(flow, name) for name in VERSIONED}
        flow.versions.create(version=flow.version, created_by=actor.user, **content)
