"""Running an execution in this process, until it ends or this process can take it no further."""

import asyncio
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import aclosing
from typing import IO, Any
from uuid import UUID

from rich.text import Text

from flows.engine import family
from flows.engine.worker import Worker
from flows.models import Execution
from flows.nodes.registry import node_types
from flows.services import executions, presenters, streams
from flows.services.schemas import ExecutionDetail, QuestionResponse
from flows.status import AT_REST
from flows.terminal.display import Display
from flows.terminal.prompts import ask
from qadra.core.actors import Actor
from qadra.core.commands import printable
from qadra.core.errors import Conflict, Invalid

POLL_SECONDS = 0.2
QUIET_SECONDS = 1.0
"""After this long with no event, look for a question or a missing node type, although the execution still runs."""


class TerminalRunner:
    def __init__(self, actor: Actor, progress_to: IO[str], answers: Sequence[Any] = ()) -> None:
        self.execution_id: UUID | None = None
        self.unused_answers = list(answers)
        self._actor, self._display, self._seq = actor, Display(progress_to), 0
        self._at_terminal = sys.stdin.isatty()

    def run(self, begin: Callable[[], Execution], *, after: int = 0) -> ExecutionDetail:
        """Run an execution and show its steps. `begin` starts or resumes it, once this process can take the wake-up."""
        self._seq, families = after, set[UUID]()
        with Worker(families=families) as worker:
            execution = begin()
            self.execution_id = execution.id
            families.add(execution.root_id)
            worker.sweep()
            while True:
                with self._display:
                    asyncio.run(self._watch(execution))
                is_active = family.is_active(execution.root_id)
                view = presenters.execution(self._actor, execution.id)
                if view.status in AT_REST and is_active:  # on its parent, or on a question that has expired
                    time.sleep(POLL_SECONDS / 4)
                    continue
                questions = [question for question in view.waiting if question.kind == "input"]
                if not self._answer_one(execution, questions) and view.seq == self._seq and _goes_no_further(view):
                    self._show_problems(view)
                    return view

    async def _watch(self, execution: Execution) -> None:
        last_event_at = time.monotonic()
        async with aclosing(streams.follow(self._actor, execution, after=self._seq, poll=POLL_SECONDS)) as batches:
            async for batch in batches:
                self._display.show(batch)
                self._seq = max([self._seq, *(message.get("seq", 0) for message in batch)])
                if batch:
                    last_event_at = time.monotonic()
                elif time.monotonic() - last_event_at > QUIET_SECONDS:
                    return

    def _show_problems(self, view: ExecutionDetail) -> None:
        """Say which nodes wait in vain. The items of a Map have the same problem as a rule, so each is said once."""
        problems = dict.fromkeys(f'Node "{each.node_id}": {each.problem}' for each in view.waiting if each.problem)
        for problem in problems:
            self._display.console.print(Text(printable(problem), "yellow"), soft_wrap=True)

    def _answer_one(self, execution: Execution, questions: list[QuestionResponse]) -> bool:
        try:
            if questions and self.unused_answers:
                self._use_next_answer(execution, questions)
            elif questions and self._at_terminal:
                answer = ask(self._display.console, self._actor, questions[0])
                executions.answer(self._actor, execution, answer, wait_id=questions[0].wait_id)
            else:
                return False
        except Conflict as error:
            self._display.console.print(error.message, markup=False)
        except EOFError:
            self._at_terminal = False
        return True

    def _use_next_answer(self, execution: Execution, questions: list[QuestionResponse]) -> None:
        answer, refusals = self.unused_answers[0], []
        for question in questions:
            try:
                executions.answer(self._actor, execution, answer, wait_id=question.wait_id, from_disk=True)
            except Invalid as error:
                refusals.append(error)
            else:
                self.unused_answers.pop(0)
                return
        raise Invalid(
            f'the answer to node "{questions[0].node_id}" was refused: {refusals[0].message}. '
            f"The question still waits: qadra flow answer {execution.id} --input JSON",
            code=refusals[0].code,
            details=refusals[0].details,
        )


def _goes_no_further(view: ExecutionDetail) -> bool:
    """Return whether an execution is at rest, or needs a worker with a node type that this process lacks."""
    lacking = set(view.missing_node_types) - node_types().keys()
    return view.status in AT_REST or (bool(lacking) and family.only_waits_for(view.root_id, lacking))
