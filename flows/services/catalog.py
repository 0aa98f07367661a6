"""Saving, importing and deleting flows."""

from pathlib import Path
from typing import Annotated, Any, Self

from django.conf import settings
from django.db import IntegrityError
from django.db.models import Exists, OuterRef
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

from flows.graph import titles
from flows.graph.fields import ALWAYS_ACCEPTED
from flows.graph.flow_file import OPTIONS, UNSET, FlowFile, read_flow
from flows.graph.structure import Problem
from flows.graph.templates import TemplateError, Text
from flows.models import Execution, Flow, Head
from flows.nodes.registry import graph_of
from flows.services import access, authority, checking, drafts, erasing, owners, versions
from flows.services.cases import store
from flows.services.cases.format import Cases
from qadra.core import db
from qadra.core.actors import ADMIN, OPERATOR, Actor, check_roles
from qadra.core.errors import Conflict, Invalid, did_you_mean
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
    requires_approval: StrictBool = Field(
        False, description="Whether a second person must approve publishing it. Only an admin may change this."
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
    if fields.requires_approval:
        actor.require(ADMIN, to="change whether publishing a flow requires approval")
    flow = Flow(tenant=actor.tenant, created_by=actor.user, **values)
    _set_graph(flow, authority.storable(actor, fields.flow_data))
    _check_title(flow, fields)
    with db.writing():
        _save_version(flow, created_by=actor.user)
        store.put(actor, flow, fields.cases)
    return _with_warnings(actor, flow, fields)


def update(actor: Actor, flow: Flow, changes: FlowChanges) -> Flow:
    """Change what is given, at once. A new name, description or graph makes a new version, and other changes do not.

    If the flow requires approval, a new graph becomes its draft instead, and the result has `wrote_draft`.
    """
    actor.require(OPERATOR, to="edit flows")
    values = _columns(actor, changes, flow)
    if "flow_data" in values:  # before taking the lock
        values["flow_data"] = authority.storable(actor, values["flow_data"])
        versions.columns_for(values["flow_data"])  # which finds its warnings, and the graph keeps them
    with db.writing():
        flow = versions.locked(flow, version=changes.version)
        if changes.is_file and versions.is_same(values["flow_data"], flow.flow_data):
            values |= versions.columns_for(flow.flow_data)  # a node type may have been installed since
        values = {name: value for name, value in values.items() if not versions.is_same(value, getattr(flow, name))}
        _require_admin_for(actor, flow, values)
        for name in values.keys() - {"flow_data"}:
            setattr(flow, name, values[name])
        if "requires_approval" in values:
            drafts.withdraw_request(actor, flow, "approval is no longer required")
        if flow.requires_approval and "flow_data" in values:
            drafts.replace(actor, flow, values.pop("flow_data"))
            flow.wrote_draft = True
        if not values.keys().isdisjoint(VERSIONED):
            add_version(flow, values.get("flow_data", flow.flow_data), created_by=actor.user)
        elif values:
            flow.save()
        if "title" in values:
            _check_title(flow, changes)
        store.put(actor, flow, changes.cases)
    return _with_warnings(actor, flow, changes)


def add_version(flow: Flow, flow_data: Any, **record: Any) -> None:
    """Make a graph the published one of a locked flow. The caller has checked that it may be.

    `record` has the version's other columns, such as `created_by`.
    """
    is_new_graph = not versions.is_same(flow_data, flow.flow_data)
    if is_new_graph:
        _set_graph(flow, flow_data)
    flow.version += 1
    _save_version(flow, **record)
    drafts.follow(flow, is_new_graph=is_new_graph)


def delete(actor: Actor, flow: Flow) -> None:
    """Delete a flow and its executions, unless one of them is unfinished.

    If it has many, it is made inactive and they go in batches. Should that be cut short, deleting it again goes on.
    """
    actor.require(OPERATOR, to="delete flows")
    some_roots = list(flow.executions.values_list("root_id", flat=True)[: erasing.BATCH + 1])
    so_far = ""
    if len(some_roots) > erasing.BATCH or not erasing.is_one_batch(Execution.objects.filter(root_id__in=some_roots)):
        _deactivate_unused(actor, flow)
        in_use = Head.objects.filter(pk=OuterRef("root_id"))
        for _ in erasing.erase(flow.executions.filter(~Exists(in_use))):
            pass
        so_far = "is now inactive and its ended executions are deleted, but it "
    with db.writing():
        flow = _locked_for_deletion(actor, flow)
        _require_unused(flow, so_far)
        flow.delete()


def _deactivate_unused(actor: Actor, flow: Flow) -> None:
    """Make a flow inactive, unless it is in use. Checking that reads all its executions, so it is not done locked."""
    _require_unused(flow)
    with db.writing():
        flow = _locked_for_deletion(actor, flow)
        Flow.objects.filter(pk=flow.pk).update(is_active=False)
    try:
        _require_unused(flow)  # it may have been started while this waited for the lock
    except Conflict:
        with db.writing():
            Flow.objects.filter(pk=flow.pk).update(is_active=flow.is_active)
        raise


def _locked_for_deletion(actor: Actor, flow: Flow) -> Flow:
    flow = versions.locked(flow)
    if flow.requires_approval:  # or its name could be given to a flow that does not
        actor.require(ADMIN, to="delete a flow that requires approval")
    return flow


def _require_unused(flow: Flow, so_far: str = "") -> None:
    # A parent may be yet to read the result of a child that has ended.
    if Head.objects.filter(pk__in=flow.executions.values("root_id")).exists():
        raise Conflict(f'"{flow}" {so_far}has an unfinished execution; cancel it first', code="flow_in_use")


def import_file(actor: Actor, file: FlowFile) -> Flow:
    """Add the flow, or `update` the one with its name. An unchanged file changes nothing."""
    fields = parse(NewFlow, file.as_json())
    flow = access.flows(actor).filter(name=fields.name).first()
    if flow is None:
        return create(actor, fields)
    if all(versions.is_same(getattr(flow, name), value) for name, value in _columns(actor, fields, flow).items()):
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
        if flow.wrote_draft:
            found.append("the graph was saved as the draft, since publishing this flow requires approval")
            found += [f"in the draft, {problem}" for problem in graph_of(changes.flow_data).problems]
        warnings = [*checking.on_saving(actor, changes.flow_data), *(Problem(None, "warning", each) for each in found)]
        flow.problems = [*flow.problems, *map(vars, warnings)]
    return flow


def _require_admin_for(actor: Actor, flow: Flow, changed: dict[str, Any]) -> None:
    """Callers find a flow by its name, so whoever could free that name could put another graph in its place."""
    if "requires_approval" in changed:
        actor.require(ADMIN, to="change whether publishing a flow requires approval")
    if flow.requires_approval and "name" in changed:
        actor.require(ADMIN, to="rename a flow that requires approval")


def _set_graph(flow: Flow, flow_data: Any) -> None:
    for name, value in versions.columns_for(flow_data).items():
        setattr(flow, name, value)


def _save_version(flow: Flow, **record: Any) -> None:
    try:
        flow.save()
    except IntegrityError:
        raise Conflict(f'there is a flow named "{flow}" already', code="name_taken") from None
    flow.versions.create(version=flow.version, **{name: getattr(flow, name) for name in VERSIONED}, **record)
