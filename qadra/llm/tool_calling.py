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
        dialogue.exchanged.append(messages.ModelRequest(returned))
    tools = [
        ToolDefinition(name=offer.name, description=offer.description, parameters_json_schema=offer.schema)
        for offer in dialogue.offers
    ]
    offered = ModelRequestParameters(function_tools=tools)
    with providers.explained(model):
        text, response = await providers.exchange(model, dialogue.prompt, listener, offered, dialogue.exchanged)
    dialogue.exchanged.append(response)
    return ModelTurn(text=text, calls=[_call(part) for part in response.tool_calls])


def _call(part: messages.ToolCallPart) -> ToolRequest:
    try:
        given = jsonvalues.loads(part.args_as_json_str())
    except Invalid:
        given = None
    return ToolRequest(id=part.tool_call_id, name=part.tool_name, arguments=given if isinstance(given, dict) else None)
