"""The part of a dialogue that needs pydantic-ai. `dialogue` imports it on first use."""

import asyncio
from collections.abc import Sequence

from pydantic_ai import messages
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from qadra.core import jsonvalues
from qadra.core.errors import Invalid
from qadra.llm import providers
from qadra.llm.completion import Listener
from qadra.llm.dialogue import Dialogue, ModelTurn, ToolRequest


async def turn(
    name: str, dialogue: Dialogue, results: Sequence[tuple[ToolRequest, str]], listener: Listener
) -> ModelTurn:
    model = await asyncio.to_thread(providers.load, name)
    if results:
        returned = [messages.ToolReturnPart(call.name, text, tool_call_id=call.id) for call, text in results]
        dialogue.history.append(messages.ModelRequest(returned))
    tools = [
        ToolDefinition(name=tool.name, description=tool.description, parameters_json_schema=tool.schema)
        for tool in dialogue.tools
    ]
    parameters = ModelRequestParameters(function_tools=tools)
    with providers.translate_errors(model):
        text, response = await providers.exchange(model, dialogue.prompt, listener, parameters, dialogue.history)
    dialogue.history.append(response)
    return ModelTurn(text=text, calls=[_call(part) for part in response.tool_calls])


def _call(part: messages.ToolCallPart) -> ToolRequest:
    try:
        value = jsonvalues.loads(part.args_as_json_str())
    except Invalid:
        value = None
    return ToolRequest(id=part.tool_call_id, name=part.tool_name, arguments=value if isinstance(value, dict) else None)
