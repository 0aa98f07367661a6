"""The tool loop on the bare OpenAI client, on pydantic-ai with DBOS, and on LangGraph.

Each function sets one up, and returns what runs a loop of so many calls and gives the model's answer.
"""

import asyncio
import json
import os
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context
from uuid import uuid4

from benchmarks.agent_loop.model import DESCRIPTION, INSTRUCTIONS, answer, question

_kept_open = ExitStack()
_loop = None


class Peer:
    """One of them in a process of its own, which stays warm between rounds."""

    def __init__(self, set_up, env, url, *, is_streamed):
        self.url = url
        arguments = set_up, env, url, is_streamed
        self._pool = ProcessPoolExecutor(1, get_context("spawn"), initializer=_set_up, initargs=arguments)

    def seconds(self, calls):
        return self._pool.submit(_seconds, calls).result()

    def close(self):
        self._pool.submit(_close).result()
        self._pool.shutdown()


def _set_up(set_up, env, url, is_streamed):
    global _loop
    os.environ.update(env)
    _loop = set_up(url, is_streamed)


def _seconds(calls):
    began = time.perf_counter()
    said = _loop(calls)
    assert said == answer(calls), said
    return time.perf_counter() - began


def _close():
    _kept_open.close()


def bare(url, is_streamed):
    """It stores nothing."""
    from openai import OpenAI

    client, schema = OpenAI(), {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    tool = {"type": "function", "function": {"name": "add_one", "description": DESCRIPTION, "parameters": schema}}

    def turn(messages):
        request = {"model": "stand-in", "messages": messages, "tools": [tool]}
        if not is_streamed:
            message = client.chat.completions.create(**request).choices[0].message
            return message.content, message.tool_calls
        chunks = client.chat.completions.create(**request, stream=True, stream_options={"include_usage": True})
        deltas = [choice.delta for chunk in chunks for choice in chunk.choices]
        return "".join(delta.content or "" for delta in deltas), [c for d in deltas for c in d.tool_calls or ()]

    def loop(calls):
        messages = [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": question(calls)}]
        while True:
            text, wanted = turn(messages)
            if not wanted:
                return text
            [call] = wanted
            function = {"name": call.function.name, "arguments": call.function.arguments}
            result = json.loads(call.function.arguments)["n"] + 1
            messages += [
                {"role": "assistant", "tool_calls": [{"id": call.id, "type": "function", "function": function}]},
                {"role": "tool", "tool_call_id": call.id, "content": str(result)},
            ]

    return loop


def pydantic_ai_on_dbos(url, is_streamed):
    """The capability makes each model request a step. A function tool is one only if it is decorated."""
    from dbos import DBOS
    from pydantic_ai import Agent, UsageLimits
    from pydantic_ai.durable_exec.dbos import DBOSDurability
    from pydantic_ai.models.openai import OpenAIChatModel

    DBOS(config={"name": "benchmark", "system_database_url": url, "log_level": "ERROR"})
    model = OpenAIChatModel("stand-in")  # given only a name, it builds a new HTTP client in every step
    agent = Agent(model, name="counter", instructions=INSTRUCTIONS, capabilities=[DBOSDurability()])

    @agent.tool_plain(description=DESCRIPTION)
    @DBOS.step()
    async def add_one(n: int) -> int:
        return n + 1

    @DBOS.workflow()
    async def count(calls):
        limits = UsageLimits(request_limit=calls + 1)
        if not is_streamed:
            return (await agent.run(question(calls), usage_limits=limits)).output
        # Not with an `event_stream_handler`, which would add a step for each of a tool's events.
        async with agent.run_stream(question(calls), usage_limits=limits) as streamed:
            return await streamed.get_output()

    runner = _kept_open.enter_context(asyncio.Runner())
    DBOS.launch()
    _kept_open.callback(DBOS.destroy)
    return lambda calls: runner.run(count(calls))


def langgraph(url, is_streamed):
    from langchain.agents import create_agent
    from langchain.tools import tool
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.postgres import PostgresSaver

    @tool(description=DESCRIPTION)
    def add_one(n: int) -> int:
        return n + 1

    saver = _kept_open.enter_context(PostgresSaver.from_conn_string(url))
    saver.setup()
    model = ChatOpenAI(model="stand-in", streaming=is_streamed, stream_usage=True)
    agent = create_agent(model, [add_one], system_prompt=INSTRUCTIONS, checkpointer=saver)

    def loop(calls):
        config = {"configurable": {"thread_id": str(uuid4())}, "recursion_limit": 2 * calls + 10}
        state = agent.invoke({"messages": [{"role": "user", "content": question(calls)}]}, config, durability="sync")
        return state["messages"][-1].content

    return loop
