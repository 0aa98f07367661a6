"""The part of a dialogue that needs pydantic-ai. `calls` imports it on first use."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic_ai import messages
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from qadra.core import jsonvalues
from qadra.core.errors import Invalid
from qadra.llm import schemas, streaming
from qadra.llm.completion import Listener, Prompt
from qadra.llm.dialogue import Exchange, ModelTurn, ToolRequest, ToolSpec
from qadra.llm.resolution import ResolvedModel

MAX_ARGUMENT_DEPTH = 64
"""Well below the depth of JSON that can be stored, since a journal holds the arguments within a turn."""


async def next_turn(
    resolved: ResolvedModel,
    *,
    prompt: Prompt,
    listener: Listener,
    tools: Sequence[ToolSpec],
    earlier: Sequence[Exchange],
) -> ModelTurn:
    history = [message for exchange in earlier for message in _messages(exchange)]
    parameters = ModelRequestParameters(function_tools=list(map(_definition, tools)))
    text, response = await streaming.exchange(resolved, prompt, listener, parameters, history)
    stored = replace(response, provider_url=None)  # a connection's path may be a secret
    [message] = messages.ModelMessagesTypeAdapter.dump_python([stored], mode="json", exclude_none=True)
    return ModelTurn(text=text, calls=[_call(part) for part in response.tool_calls], message=message)


def _definition(tool: ToolSpec) -> ToolDefinition:
    schema = schemas.for_tool(tool.schema)
    return ToolDefinition(
        name=tool.name, description=tool.description, parameters_json_schema=schema, strict=schemas.strictness(schema)
    )


def _messages(exchange: Exchange) -> list[messages.ModelMessage]:
    if exchange.messages is None:
        [response] = messages.ModelMessagesTypeAdapter.validate_python([exchange.turn.message])
        answered = zip(exchange.turn.calls, exchange.results, strict=True)
        results = [messages.ToolReturnPart(call.name, text, tool_call_id=call.id) for call, text in answered]
        exchange.messages = [response, messages.ModelRequest(results)]
    return exchange.messages


def _call(part: messages.ToolCallPart) -> ToolRequest:
    try:
        value = jsonvalues.loads(part.args_as_json_str(), max_depth=MAX_ARGUMENT_DEPTH)
    except Invalid:
        value = None
    return ToolRequest(id=part.tool_call_id, name=part.tool_name, arguments=value if isinstance(value, dict) else None)
