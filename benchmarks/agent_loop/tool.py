"""The benchmark's tool, which Qadra loads through the entry point that any package would use."""

from agents.public import Arguments, Tool
from benchmarks.agent_loop.model import DESCRIPTION


class Number(Arguments):
    n: int


async def add_one(call):
    return call.arguments.n + 1


ADD_ONE = Tool(name="add_one", description=DESCRIPTION, arguments=Number, run=add_one, risky=False)
