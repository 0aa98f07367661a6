"""Publishing a draft and rolling back: at once or, if the flow requires it, by asking a second person."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field, StrictBool, StrictInt

from flows.engine.creation import Snapshot
from flows.graph.structure import Problem
from flows.models import Flow, PublishRequest
from flows.nodes.registry import graph_of
from flows.services import authority, catalog, checking, difference, drafts, publish_requests, versions
from flows.services.cases import comparison, store
from flows.services.cases.comparison import CaseReport
from qadra.core import audit, db
from qadra.core.actors import OPERATOR, Actor
from qadra.core.errors import Conflict, NotFound, first_few
from qadra.core.schemas import ResponseModel, StrictRequestModel

MAX_NOTE_LENGTH = 2000


class PublishOptions(StrictRequestModel):
    revision: StrictInt | None = Field(None, description="The revision that you previewed. If it has changed: 409.")
    ignore_tests: StrictBool = Field(False, description="Publish although tests fail. The version records which.")
    overwrite: StrictBool = Field(False, description="Publish although it undoes what was published under the draft.")
    note: str = Field("", max_length=MAX_NOTE_LENGTH, description="What has changed, and why.")


class RollbackOptions(StrictRequestModel):
    to: StrictInt | None = Field(None, ge=1, lt=2**31, description="By default, the graph that was published before.")
    version: StrictInt | None = Field(None, description="The version to undo. If it is not the latest: 409.")
    note: str = Field("", max_length=MAX_NOTE_LENGTH)


class PublishPreview(ResponseModel):
    revision: int
    version: int = Field(description="The published version.")
    has_changes: bool
    is_behind: bool = Field(description="Another graph was published after the draft was begun.")
    requires_approval: bool
    flow_data: dict[str, Any]
    published_flow_data: dict[str, Any]
    difference: difference.GraphDifference
    problems: list[Problem]
    tests: CaseReport | None = Field(description="Null if the flow has no tests, or the draft has errors.")
    can_publish: bool = Field(description="It has changes and no errors, is not behind, and its tests pass.")


@dataclass(frozen=True)
class Result:
    outcome: Literal["published", "requested", "unchanged"]
    flow: Flow
    request: PublishRequest | None = None
    tests: CaseReport | None = None


def preview(actor: Actor, flow: Flow) -> PublishPreview:
    flow, draft = drafts.current(actor, flow)
    flow_data, is_behind = (draft or flow).flow_data, bool(draft and draft.base_version != flow.version)
    has_errors = bool(graph_of(flow_data).errors)
    tests = None if has_errors else _run_tests(actor, flow, flow_data)
    return PublishPreview(
        revision=flow.draft_revision,
        version=flow.version,
        has_changes=draft is not None,
        is_behind=is_behind,
        requires_approval=flow.requires_approval,
        flow_data=flow_data,
        published_flow_data=flow.flow_data,
        difference=difference.between(flow.flow_data, flow_data),
        problems=[*checking.check(actor, flow_data), *_unguarded_flows(flow, flow_data)],
        tests=tests,
        can_publish=draft is not None and not (has_errors or is_behind or _failed(tests)),
    )


def publish(actor: Actor, flow: Flow, options: PublishOptions) -> Result:
    """Publish the draft. Its tests run with no lock held, so it must be unchanged when they have."""
    flow, draft = drafts.current(actor, flow, revision=options.revision)
    if draft is None:
        return Result("unchanged", flow)
    _require_runnable(actor, flow, draft.flow_data)
    tests = _run_tests(actor, flow, draft.flow_data)
    if tests and not (tests.passed or options.ignore_tests):
        names = first_few([f'"{name}"' for name in _failed(tests)], 5)
        message = f"the draft fails the tests {names}; mend it or them, or publish with the tests ignored"
        raise Conflict(message, code="tests_failed", details=tests.as_json())
    with db.writing():
        flow, draft = drafts.current(actor, flow, revision=flow.draft_revision)
        if draft is None:
            return Result("unchanged", flow)
        if draft.base_version != flow.version and not options.overwrite:
            message = (
                f"version {flow.version} was published after this draft was made from version {draft.base_version}, "
                "and the draft would undo it; merge the two on the canvas, or overwrite it"
            )
            raise Conflict(message, code="draft_behind", details={"version": flow.version})
        record: dict[str, Any] = {"note": options.note, "failed_tests": _failed(tests)}
        if flow.requires_approval:
            return Result("requested", flow, publish_requests.ask(actor, flow, **record), tests)
        catalog.add_version(flow, draft.flow_data, created_by=actor.user, authors=draft.authors, **record)
        details = {"note": options.note, "failed_tests": ", ".join(_failed(tests))}
        audit.record(actor, audit.Action.CHANGED, "flow", flow, published=f"version {flow.version}", **details)
    return Result("published", flow, tests=tests)


def roll_back(actor: Actor, flow: Flow, options: RollbackOptions) -> Result:
    """Publish an earlier version's graph again. The tests are not run, since they may be newer than it."""
    actor.require(OPERATOR, to="roll a flow back")
    with db.writing():
        flow = versions.locked(flow, version=options.version)
        earlier = flow.versions.filter(version=options.to).first() if options.to else versions.previous(flow)
        if earlier is None:
            raise NotFound(f'"{flow}" has no version {options.to}')
        if versions.is_same(earlier.flow_data, flow.flow_data):
            return Result("unchanged", flow)
        _require_runnable(actor, flow, earlier.flow_data)
        record: dict[str, Any] = {"note": options.note, "restores": earlier.version}
        if flow.requires_approval:  # the earlier graph may never have been approved, or have been replaced for a fault
            drafts.replace(actor, flow, earlier.flow_data)
            return Result("requested", flow, publish_requests.ask(actor, flow, **record))
        catalog.add_version(flow, earlier.flow_data, created_by=actor.user, **record)
        audit.record(actor, audit.Action.CHANGED, "flow", flow, rolled_back_to=earlier.version, note=options.note)
    return Result("published", flow)


def _unguarded_flows(flow: Flow, flow_data: Any) -> Iterator[Problem]:
    """Warn of each flow through which one person could still change what a flow that requires approval does."""
    if not flow.requires_approval:
        return
    unguarded = set(Flow.objects.filter(tenant=flow.tenant_id, requires_approval=False).values_list("name", flat=True))
    for node_id, node in graph_of(flow_data).every_node():
        for name in (node.inner_flow(), *node.flows_as_tools()):
            if isinstance(name, str) and name in unguarded:
                yield Problem(node_id, "warning", f'it runs "{name}", which can be published without approval')


def _require_runnable(actor: Actor, flow: Flow, flow_data: Any) -> None:
    authority.require_authority(actor, Snapshot(name=flow.name, flow_data=flow_data).graph)


def _run_tests(actor: Actor, flow: Flow, flow_data: Any) -> CaseReport | None:
    if not (cases := store.cases(actor, flow)):
        return None
    db.release()
    return comparison.run(Snapshot(name=flow.name, flow_data=flow_data), cases, earlier=flow.flow_data)


def _failed(tests: CaseReport | None) -> list[str]:
    return [result.name for result in tests.results if not result.passed] if tests else []
