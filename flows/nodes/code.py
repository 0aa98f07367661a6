"""Python in a sandbox. It runs in pydantic-monty's own processes, which see no file, network or environment."""

import ast
import asyncio
import math
import os
from collections.abc import Awaitable, Iterator
from dataclasses import replace
from functools import cache
from typing import Annotated, Any

from django.conf import settings
from pydantic import AfterValidator, Field

from flows.graph.keys import widget
from flows.graph.spec import Finding
from flows.nodes import code_checks
from flows.nodes.basic import Object
from flows.nodes.contract import Done, Node, NodeError, Step
from qadra.core import eventloop
from qadra.core.fairness import FairSemaphore

MAX_LENGTH = 200_000
MAX_PRINTED = 2_000
SHORTENED_SLEEP = 10.0
"""What a sleep is cut to, if the code would otherwise sleep for longer than it may."""
SANDBOXES = max(8, 2 * (os.cpu_count() or 1))

_places = FairSemaphore(SANDBOXES)


def _defines_main(code: str) -> str:
    try:
        body = ast.parse(code).body
    except SyntaxError as error:
        raise ValueError(f"line {error.lineno}: {error.msg}" if error.lineno else error.msg) from None
    except (RecursionError, MemoryError):
        raise ValueError("it is nested too deeply") from None
    if not any(isinstance(statement, ast.FunctionDef) and statement.name == "main" for statement in body):
        raise ValueError("it must define a function with `def main(…)`")
    return code


class Code(Node):
    """Runs a Python function in a sandbox.

    The sandbox is Monty, a subset of Python with modules such as `json`, `re`, `math` and `datetime`. It has no files,
    no network and no third-party packages, and a warning names what else it lacks. The start of what the code
    prints is kept as the step's note.
    """

    category = "Data"
    keywords = ("python", "script", "function")
    self_contained = True
    headline = ("input",)
    result = "what `main` returns"

    code: Annotated[str, Field(max_length=MAX_LENGTH), AfterValidator(_defines_main), widget("code")] = Field(
        description="Python that defines `main`."
    )
    input: Object = Field(Object({}), description="The keyword arguments of `main`.")

    def config_warnings(self) -> Iterator[Finding]:
        tree = ast.parse(self.code)
        if (given := self.input.written_keys) is not None:
            yield from (Finding("input", message) for message in code_checks.misfits(tree, given))
        for line, message in code_checks.gaps(tree, most_seconds=settings.QADRA_RAILS.code_seconds):
            yield Finding("code", f"line {line}: {message}")

    def run(self, step: Step) -> Awaitable[Done]:
        return self._call(step, self.input.fill(step))

    async def _call(self, step: Step, arguments: dict[str, Any], longest_sleep: float = math.inf) -> Done:
        import pydantic_monty as monty

        rails = step.scope.rails
        printed = ""

        def keep(stream: str, text: str) -> None:
            nonlocal printed
            printed += text[: MAX_PRINTED - len(printed)]

        limits = monty.ResourceLimits(
            max_memory=rails.code_bytes,
            max_feed_duration_secs=rails.code_seconds,
            max_total_sleep_secs=rails.code_seconds,
        )
        try:
            pool = await asyncio.shield(_sandboxes())
            policy: Any = {"sleep_system_max": longest_sleep}
            async with _places.place(), pool.checkout(limits=limits, os_policy=policy) as sandbox:
                program = f"{self.code}\nmain(**_arguments)"
                result = await sandbox.feed_run(program, inputs={"_arguments": arguments}, print_callback=keep)
        except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
            if isinstance(error.exception(), MemoryError):
                raise rails.exceeded("code_bytes", "the code") from None
            if isinstance(error.exception(), TimeoutError) and "limit" in str(error):
                # Saved flows rely on the cut, which the sandbox never reports. Code has no effects, so it can rerun.
                if "sleep" in str(error) and rails.code_seconds >= SHORTENED_SLEEP and longest_sleep == math.inf:
                    done = await self._call(step, arguments, SHORTENED_SLEEP)
                    warning = f"a sleep was cut to {SHORTENED_SLEEP:g} s; to wait for longer, use a Wait node"
                    return replace(done, note="\n".join(filter(None, [warning, done.note])))
                raise rails.exceeded("code_seconds", "the code") from None
            lines = [frame.line for frame in error.traceback() if frame.line <= self.code.count("\n") + 1]
            raise NodeError(f"line {lines[-1]}: {error}" if lines else str(error)) from None
        except monty.MontyError as error:
            if getattr(error, "timed_out", False):
                raise rails.exceeded("code_seconds", "the code") from None
            raise NodeError(f"the sandbox stopped: {error}") from None
        return step.done(result, note=printed.rstrip() or None)


@cache
def _sandboxes() -> asyncio.Future[Any]:
    from pydantic_monty import AsyncMonty

    pool = AsyncMonty(max_processes=SANDBOXES)
    opening = asyncio.ensure_future(pool.__aenter__())

    async def close() -> None:
        await opening  # raises if the pool never opened
        await pool.__aexit__(None, None, None)

    eventloop.on_exit(close)
    return opening
