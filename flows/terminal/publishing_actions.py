"""The actions of `qadra flow` on a flow's draft and its published versions."""

from pathlib import Path
from typing import Any

from django.conf import settings

from flows.graph.flow_file import read_flow
from flows.services import access, draft_presenters, drafts, publishing
from flows.services.publishing import PublishOptions, PublishPreview, RollbackOptions
from flows.terminal.replay_actions import ReplayActions, format_report
from qadra.core.actors import Actor
from qadra.core.schemas import parse


class PublishingActions(ReplayActions):
    def add_actions(self) -> None:
        super().add_actions()
        draft = self.action("draft", self.draft)
        publish, rollback = self.action("publish", self.publish), self.action("rollback", self.rollback)
        for parser in (draft, publish, rollback):
            parser.add_argument("name", metavar="NAME")
        change = draft.add_mutually_exclusive_group()
        change.add_argument("--file", type=Path, help="first make this file's graph the draft")
        change.add_argument("--discard", action="store_true", help="discard the draft")
        publish.add_argument("--revision", type=int, help="refuse unless the draft is still at this revision")
        publish.add_argument("--ignore-tests", action="store_true", help="publish although tests fail")
        publish.add_argument("--overwrite", action="store_true", help="undo what was published under the draft")
        rollback.add_argument("--to", type=int, metavar="VERSION", help="default: the graph that was published before")
        for parser in (publish, rollback):
            parser.add_argument("--note", default="", help="what has changed, and why")

    def draft(self, name: str, file: Path | None, discard: bool, **_: Any) -> None:
        """Show what publishing a flow's draft would change, with its problems and the results of its tests."""
        flow = access.flow_named(actor := self.actor(), name)
        if file:
            flow_data = read_flow(file, settings.QADRA_RAILS).flow_data
            drafts.save(actor, flow, parse(drafts.DraftChanges, {"flow_data": flow_data}))
        elif discard:
            drafts.discard(actor, flow)
        preview = publishing.preview(actor, flow)
        self.report(preview.as_json(), _describe(name, preview))

    def publish(self, name: str, **options: Any) -> None:
        """Publish a flow's draft, unless it has errors or fails a test. If it requires approval, ask for that."""
        flow = access.flow_named(actor := self.actor(), name)
        given = parse(PublishOptions, {key: options[key] for key in PublishOptions.model_fields})
        self._report_result(actor, publishing.publish(actor, flow, given))

    def rollback(self, name: str, to: int | None, note: str, **_: Any) -> None:
        """Publish an earlier graph of a flow again. If it requires approval, ask for that."""
        flow = access.flow_named(actor := self.actor(), name)
        self._report_result(actor, publishing.roll_back(actor, flow, parse(RollbackOptions, {"to": to, "note": note})))

    def _report_result(self, actor: Actor, result: publishing.Result) -> None:
        view = draft_presenters.result(actor, result)
        text = f"published as version {view.version}"
        if view.request:
            text = f"waits for an approver, at /inbox/{view.request.id}/. {view.request.problem or ''}".strip()
        elif view.outcome == "unchanged":
            text = f"nothing to publish; it stays at version {view.version}"
        tests = f"{format_report(result.tests)}\n" if result.tests else ""
        self.report(view.as_json(), f"{tests}{view.name}: {text}")


def _describe(name: str, preview: PublishPreview) -> str:
    if not preview.has_changes:
        return f"{name}: no draft; version {preview.version} is published"
    lines = [f"{name}: draft revision {preview.revision}: {str(preview.difference) or 'only its layout has changed'}"]
    if preview.is_behind:
        lines.append(f"  it would undo version {preview.version}, which was published after it was begun")
    lines += [f"  {problem.severity}: {problem}" for problem in preview.problems]
    return "\n".join([*lines, *([format_report(preview.tests)] if preview.tests else [])])
