"""The actions of `qadra flow` on executions."""

import sys
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path
from typing import Any
from uuid import UUID

from django.conf import settings

from flows.graph.flow_file import read_json
from flows.models import Execution, Flow
from flows.services import access, cancelling, executions, listing, presenters, search
from flows.status import ExecutionStatus
from flows.terminal import summary
from flows.terminal.flow_actions import FileActions
from flows.terminal.runner import TerminalRunner
from qadra.core import jsonvalues
from qadra.core.commands import FAILED, PAUSED, printable
from qadra.core.errors import Conflict, Invalid
from qadra.core.schemas import parse

INTERRUPTED = 130
LISTED = 50
EXIT_CODES = {ExecutionStatus.COMPLETED: 0, ExecutionStatus.PAUSED: PAUSED}


class ExecutionActions(FileActions):
    def add_actions(self) -> None:
        run = self.action("run", self.run)
        run.add_argument("source", metavar="FILE|NAME")
        run.add_argument("--draft", action="store_true", help="run a saved flow's draft")
        super().add_actions()
        answer = self.execution_action("answer", self.answer)
        answer.add_argument("--wait-id", type=UUID, help="which question, if several wait")
        answer.add_argument("--node-id", help="or the node that asks it")
        for parser in (run, answer):
            parser.add_argument("--input", metavar="JSON|@FILE", default="{}")
        for parser in (run, answer, self.execution_action("resume", self.resume)):
            add_answers(parser)
        self.execution_action("show", self.show)
        self.execution_action("cancel", self.cancel)
        statuses = [status.value for status in ExecutionStatus]
        listed = self.action("executions", self.list_executions)
        listed.add_argument("--status", choices=statuses)
        listed.add_argument("--search", metavar="WORDS", help="all of these are in its title or its input")
        listed.add_argument("--flow", metavar="NAME")
        listed.add_argument("--trigger", metavar="NAME|ID", help="what started it")
        listed.add_argument("--since", metavar="DATE|TIME", help="such as 2027-03-01; without an offset, in UTC")
        listed.add_argument("--before", metavar="DATE|TIME")
        listed.add_argument("--has-failed-items", action="store_true", default=None)
        listed.add_argument("--children", action="store_true", help="list child executions too")

    def execution_action(self, name: str, method: Callable[..., None]) -> ArgumentParser:
        parser = self.action(name, method)
        parser.add_argument("execution_id", metavar="ID", type=UUID)
        return parser

    def run(self, source: str, input: str, draft: bool, answers: list[str], **_: Any) -> None:
        """Run a flow here. Exits with 0 completed, 1 failed or cancelled, 2 bad flow or input, 3 paused."""
        actor, flow, value = self.actor(), self.find(source), read_argument("--input", input)
        if isinstance(flow, Flow):
            self.run_to_rest(lambda: executions.start(actor, flow, value, from_disk=True, draft=draft), answers)
        elif draft:
            raise Invalid("--draft takes the NAME of a saved flow")
        else:
            self.run_to_rest(lambda: executions.start_file(actor, flow, value, from_disk=True), answers)

    def answer(
        self, execution_id: UUID, input: str, wait_id: UUID | None, node_id: str | None, answers: list[str], **_: Any
    ) -> None:
        """Answer an execution's question, and run it onward."""
        actor, value = self.actor(), read_argument("--input", input)
        execution = access.execution(actor, execution_id)

        def begin() -> Execution:
            executions.answer(actor, execution, value, wait_id=wait_id, node_id=node_id, from_disk=True)
            return execution

        self.run_to_rest(begin, answers, after=execution.seq)

    def resume(self, execution_id: UUID, answers: list[str], **_: Any) -> None:
        """Run an execution onward here, after a crash or a Ctrl-C."""
        execution = access.execution(self.actor(), execution_id)
        self.run_to_rest(lambda: execution, answers, after=presenters.execution(self.actor(), execution_id).seq)

    def show(self, execution_id: UUID, **_: Any) -> None:
        """Show where an execution stands."""
        view = presenters.execution(self.actor(), execution_id)
        self.report(view.as_json(), f"{summary.nodes(view)}\n{summary.summary(view)}")

    def cancel(self, execution_id: UUID, **_: Any) -> None:
        """Cancel an execution and its children. For a child, it first says what becomes of the parent."""
        execution = access.execution(self.actor(), execution_id)
        if warning := cancelling.warning(self.actor(), execution):
            self.stderr.write(printable(f"This is a child execution. {warning}"))
            if sys.stdin.isatty() and sys.stdout.isatty() and not self.as_json and not _is_confirmed("Cancel it?"):
                raise Conflict("it was not cancelled", code="not_confirmed")
        executions.cancel(self.actor(), execution)
        view = presenters.execution(self.actor(), execution_id)
        self.report(view.as_json(), summary.summary(view))

    def list_executions(self, flow: str | None, **options: Any) -> None:
        """List the latest 50 executions that match."""
        actor = self.actor()
        given = {name: options[name] for name in search.Filters.model_fields if options.get(name) is not None}
        filters = parse(search.Filters, given | ({"flow": access.flow_named(actor, flow).id} if flow else {}))
        found = search.find(actor, filters, count=LISTED).defer(*presenters.LARGE_COLUMNS).order_by("-created_at")
        rows = [view.as_json() for view in listing.summaries(actor, list(found[:LISTED]))]
        optional = [name for name in ("title", "trigger_name", "failed_items") if any(row[name] for row in rows)]
        empty = "No execution matches." if flow or given.keys() - {"children"} else "No executions yet."
        self.report_list(rows, ["id", "flow_name", "status", "created_at", *optional], empty=empty)

    def run_to_rest(self, begin: Callable[[], Execution], answers: list[str], *, after: int = 0) -> None:
        values = [read_argument("--answer", answer) for answer in answers]
        runner = TerminalRunner(self.actor(), sys.stderr if self.as_json else sys.stdout, values)
        try:
            view = runner.run(begin, after=after)
        except KeyboardInterrupt:
            if execution_id := runner.execution_id:
                self.stderr.write(f"\nStopped, and nothing is lost. Go on with: qadra flow resume {execution_id}")
            sys.exit(INTERRUPTED)
        if runner.unused_answers:
            self.stderr.write(f"qadra: {len(runner.unused_answers)} --answer was not needed")
        self.report(view.as_json(), summary.summary(view))
        if code := EXIT_CODES.get(view.status, FAILED):
            sys.exit(code)


def _is_confirmed(question: str) -> bool:
    try:
        return input(f"{question} [y/N] ").strip().lower() in ("y", "yes")
    except (EOFError, KeyboardInterrupt):
        return False


def add_answers(parser: ArgumentParser) -> None:
    help_text = "for the next question; repeat it for each"
    parser.add_argument("--answer", dest="answers", metavar="JSON|@FILE", action="append", default=[], help=help_text)


def read_argument(flag: str, text: str) -> Any:
    if text.startswith("@"):
        return read_json(Path(text[1:]).expanduser(), settings.QADRA_RAILS)
    try:
        return jsonvalues.loads(text, max_depth=settings.QADRA_RAILS.json_depth)
    except Invalid as error:
        raise Invalid(f"{flag}: {error.message}", code=error.code) from None
