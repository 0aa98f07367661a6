import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from typing import Any
from uuid import UUID

from agents import asking
from agents.management.tables import table
from agents.runs.schemas import AgentAnswer, RunResponse
from flows.engine.worker import Worker
from flows.terminal.summary import HOW_TO_RAISE
from knowledge.selection import metadata_from
from qadra.core import commands, members
from qadra.core.schemas import parse

MAX_ROWS = 20


class Command(commands.Command):
    help = "Ask an agent one question. Exit 0 if its run completed, 1 if it failed, 2 for bad input, 3 if it waits."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("agent", help="data, knowledge, ops, supervisor, or one of the tenant's own")
        parser.add_argument("question")
        parser.add_argument("--connection", metavar="NAME", help="the database, if there are several")
        parser.add_argument("--collection", metavar="NAME", action="append", help="the only knowledge that it may use")
        parser.add_argument("--metadata", metavar="NAME=VALUE", action="append", default=[], help="likewise")
        commands.add_tenant_and_json(parser)

    def handle(self, *, agent: str, question: str, connection: str | None, tenant: str, **options: Any) -> None:
        selection = {"collection": options["collection"], "metadata": metadata_from(options["metadata"])}
        request = parse(asking.AskRequest, {"question": question, "connection": connection, **selection})
        self._families: set[UUID] = set()
        with Worker(families=self._families):  # for the flows that the agent starts
            run = asking.ask(members.actor_named(tenant), agent, request, on_event=self._on_event)
        self.report(run.as_json(), "\n\n".join(_paragraphs(run)))
        if run.status == "running":
            self.stderr.write(commands.printable("\n".join(_waiting(run))), style_func=str)
            sys.exit(commands.PAUSED)
        if run.status != "completed":
            self.stderr.write(commands.printable(f"qadra: the run {run.status}: {run.error or run.id}"))
            sys.exit(commands.FAILED)

    def _on_event(self, event: str, data: dict[str, Any]) -> None:
        if event == "flow_started":
            self._families.add(UUID(data["execution_id"]))
        elif event == "step" and data["status"] != "running":
            mark = commands.symbol("✓" if data["status"] == "completed" else "✗")
            words = (mark, data["name"], data["tool"], data["target"])
            self.stderr.write(commands.printable(" ".join(filter(None, words))), style_func=str)


def _waiting(run: RunResponse) -> Iterator[str]:
    for approval in run.approvals:
        action = f"{approval.tool} on {approval.target}" if approval.target else approval.tool
        yield f"It waits for an approval of {action}: qadra approval approve {approval.id}"
    if run.waits_for_budget:
        yield from (run.waits_for_budget, HOW_TO_RAISE)
    yield f"A worker then goes on with the run. With none, use: qadra flow resume {run.id}"


def _paragraphs(run: RunResponse) -> Iterator[str]:
    if run.findings:
        yield from filter(None, [run.answer])
        for finding in run.findings:
            lines = [f"failed: {finding.error}"] if finding.error else _evidence(finding)
            rule = commands.symbol("─") * 2
            yield f"{rule} {finding.agent} {rule}\n" + "\n\n".join(lines)
    else:
        yield from _evidence(run)


def _evidence(result: AgentAnswer) -> Iterator[str]:
    yield from filter(None, [result.answer, result.sql])
    if result.columns:
        left_out = len(result.rows) - MAX_ROWS
        ending = [f"{commands.symbol('…')} and {left_out} more; --json has them"] if left_out > 0 else []
        yield "\n".join([*table(result.columns, result.rows[:MAX_ROWS]), *ending])
    if result.sources:
        yield "\n".join(f"[{cited.number}] {cited.title} ({cited.source})" for cited in result.sources)
