"""The actions of `qadra flow` that build on executions which have run: retry, fork, tests and cost."""

import sys
from pathlib import Path
from typing import Any
from uuid import UUID

from django.conf import settings

from flows.engine.creation import Snapshot
from flows.graph.flow_file import FlowFile, read_flow, write_cases
from flows.models import Flow
from flows.services import access, batches, costs, replay
from flows.services.cases import comparison, recording, store
from flows.services.cases.format import Case, WithCases
from flows.terminal import summary
from flows.terminal.execution_actions import ExecutionActions, add_answers, read_argument
from qadra.core.commands import FAILED, printable, symbol
from qadra.core.errors import Conflict, Invalid, NotFound, did_you_mean
from qadra.core.schemas import parse
from qadra.llm.usage import Usage

DEFAULT_LIMIT = 1_000


class ReplayActions(ExecutionActions):
    def add_actions(self) -> None:
        super().add_actions()
        retry, fork = self.execution_action("retry", self.retry), self.execution_action("fork", self.fork)
        retry.add_argument("--failed-items", action="store_true", help="retry the items that its Maps went on past")
        failed = self.execution_action("failed-items", self.failed_items)
        failed.add_argument("--limit", type=int, default=DEFAULT_LIMIT, help="default: %(default)s")
        point = fork.add_mutually_exclusive_group(required=True)
        point.add_argument("--seq", type=int, help="go on from just after this event")
        point.add_argument("--node", metavar="NODE", help="or from the start of this node's last step")
        fork.add_argument("--state", metavar="JSON|@FILE", default="{}", help="keys of state to set")
        fork.add_argument("--unset", metavar="KEY", action="append", default=[], help="a key of state to remove")
        for parser in (retry, fork):
            flow = parser.add_mutually_exclusive_group()
            flow.add_argument("--latest", action="store_true", help="use the flow as it is saved now")
            flow.add_argument("--file", type=Path, help="or the flow in this file")
            add_answers(parser)
        test = self.action("test", self.test)
        test.add_argument("source", metavar="FILE|NAME")
        test.add_argument("--case", dest="only", metavar="NAME", help="run this one alone")
        test.add_argument("--update", action="store_true", help="make failing cases expect what the flow now does")
        test.add_argument("--strict", action="store_true", help="fail a case if a node would now send something else")
        save = self.execution_action("save-test", self.save_test)
        save.add_argument("--name", help="the case's name")
        save.add_argument("--file", type=Path, help="add it to this flow's file, not to the saved flow")
        cost = self.action("cost", self.cost)
        cost.add_argument("name", metavar="NAME")
        cost.add_argument("--days", type=int, default=costs.DEFAULT_DAYS, help="default: %(default)s")

    def retry(self, execution_id: UUID, latest: bool, file: Path | None, answers: list[str], **options: Any) -> None:
        """Go on from a failed execution's failed node, or failed items, in a new execution. Exits as `run` does."""
        origin = access.execution(self.actor(), execution_id)
        if options["failed_items"] and (again := replay.runs_again(self.actor(), origin)):
            self.stderr.write(printable(f"What follows the Map runs again too: {', '.join(again)}"))
        retry = replay.retry_failed_items if options["failed_items"] else replay.retry
        self.run_to_rest(lambda: retry(self.actor(), origin, latest=latest, file=_read(file)), answers)

    def failed_items(self, execution_id: UUID, limit: int, **_: Any) -> None:
        """List the items that failed in an execution's Maps, with their errors."""
        if not 1 <= limit <= sys.maxsize:
            raise Invalid("--limit must be 1 or more")
        execution = access.execution(self.actor(), execution_id)
        found = batches.list_failed(self.actor(), execution, limit=limit)
        listed = {"results": [each.as_json() for each in found], "total": execution.failed_items}
        self.report(listed, summary.failed_items(found, total=execution.failed_items))

    def fork(self, execution_id: UUID, seq: int | None, node: str | None, state: str, **options: Any) -> None:
        """Go on from any step of an execution, with edited state, in a new execution. Exits as `run` does."""
        origin, edits = access.execution(self.actor(), execution_id), read_argument("--state", state)
        if not isinstance(edits, dict):
            raise Invalid("--state must be a JSON object")
        point = replay.last_start(origin, node or "") if seq is None else seq
        how = {"state": edits, "unset": options["unset"], "latest": options["latest"], "file": _read(options["file"])}
        self.run_to_rest(lambda: replay.fork(self.actor(), origin, point, **how), options["answers"])

    def test(self, source: str, only: str | None, update: bool, strict: bool, **_: Any) -> None:
        """Replay a flow's cases, with no model, network or write. Exits with 1 if one fails, and 2 if there is none."""
        flow = self.find(source)
        cases = store.cases(self.actor(), flow) if isinstance(flow, Flow) else _cases_in(flow)
        if not cases:
            raise Invalid(f'"{flow.name}" has no cases; make one with `qadra flow save-test ID`')
        if not (chosen := [case for case in cases if only in (None, case.name)]):
            raise NotFound(f'there is no case "{only}"{did_you_mean(only or "", (case.name for case in cases))}')
        snapshot = Snapshot(name=flow.name, flow_data=flow.flow_data)
        report = comparison.run(snapshot, chosen, strict=strict)
        if update and not report.passed:
            self.say(f"{format_report(report)}\nUpdating:")
            pairs = zip(chosen, report.results, strict=True)
            chosen = [case if result.passed else comparison.accept(snapshot, case) for case, result in pairs]
            if isinstance(flow, Flow):
                store.put(self.actor(), flow, chosen)
            else:
                _write_cases(Path(source), chosen)
            report = comparison.run(snapshot, chosen, strict=strict)
        self.report(report.as_json(), format_report(report))
        if not report.passed:
            sys.exit(FAILED)

    def save_test(self, execution_id: UUID, name: str | None, file: Path | None, **_: Any) -> None:
        """Save a completed or failed execution as a case of its flow."""
        execution = access.execution(self.actor(), execution_id)
        case = recording.record(self.actor(), execution, name)
        if file:
            if case.name in (other.name for other in _cases_in(read_flow(file, settings.QADRA_RAILS))):
                raise Conflict(f'{file} has a case named "{case.name}" already', code="name_taken")
            _write_cases(file, [case])
        elif execution.flow:
            store.add(self.actor(), execution.flow, case)
        else:
            raise Invalid("this execution is of no saved flow; name the flow's file with --file")
        ignored = f"; it ignores {', '.join(case.expect.ignore)}" if case.expect.ignore else ""
        self.report(case.as_json(), f'Saved the case "{case.name}" in {file or execution.flow}{ignored}')

    def cost(self, name: str, days: int, **_: Any) -> None:
        """Show the tokens and money that a flow has used, by node."""
        if not 1 <= days <= costs.MAX_DAYS:
            raise Invalid(f"--days must be from 1 to {costs.MAX_DAYS}")
        cost = costs.for_flow(self.actor(), access.flow_named(self.actor(), name), days=days)
        width = max(map(len, cost.nodes), default=0)
        lines = [f"  {node_id:{width}}  {Usage.from_json(dict(used))}" for node_id, used in cost.nodes.items()]
        period = f"executions since {cost.since.date()}: {cost.executions:,}"
        total = f"{name}: {Usage.from_json(dict(cost.usage))} ({period})"
        self.report(cost.as_json(), "\n".join([*lines, total]))


def _read(file: Path | None) -> FlowFile | None:
    return read_flow(file, settings.QADRA_RAILS) if file else None


def _cases_in(file: FlowFile) -> list[Case]:
    return parse(WithCases, {"cases": file.cases}).cases


def _write_cases(path: Path, new_cases: list[Case]) -> None:
    by_name = {case.name: case for case in (*_cases_in(read_flow(path, settings.QADRA_RAILS)), *new_cases)}
    cases = parse(WithCases, {"cases": list(by_name.values())}).cases
    write_cases(path, [case.as_json() for case in cases], settings.QADRA_RAILS)


def format_report(report: comparison.CaseReport) -> str:
    lines = []
    for result in report.results:
        lines.append(f"{symbol('✓' if result.passed else '✗')} {result.name} ({result.source.replace('_', ' ')})")
        lines += [f"    {difference.message}" for difference in result.differences]
        for change in result.changes:
            lines.append(f'    node "{change.node_id}" would now send another "{change.option}":')
            lines += [f"      {line}" for line in change.diff.split("\n")]
        if result.ignored:
            lines.append(f"    it ignores {', '.join(result.ignored)}")
    passed = sum(result.passed for result in report.results)
    return "\n".join([*lines, f"{passed} passed, {len(report.results) - passed} failed"])
