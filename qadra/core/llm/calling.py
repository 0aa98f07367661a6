"""The part of a dialogue that needs pydantic-ai. `dialogue` imports it on first use."""

import asyncio
from collections.abc import Sequence

from pydantic_ai import messages
from pydantic_ai.direct import model_request_stream
from pydantic_ai.exceptions import AgentRunError, ModelHTTPError, UserError
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from qadra.core import jsonvalues
from qadra.core.errors import Invalid, QadraError
from qadra.core.llm import providers
from qadra.core.llm.chat import Listener
from qadra.core.llm.dialogue import Call, Dialogue, Said
from qadra.core.llm.prices import usage_of


async def turn(name: str, dialogue: Dialogue, results: Sequence[tuple[Call, str]], listener: Listener) -> Said:
    model = await asyncio.to_thread(providers.load, name)
    if results:
        returned = [messages.ToolReturnPart(call.name, text, tool_call_id=call.id) for call, text in results]
        dialogue.exchanged.append(messages.ModelRequest(returned))
    tools = [
        ToolDefinition(name=offer.name, description=offer.description, parameters_json_schema=offer.schema)
        for offer in dialogue.offers
    ]
    most = dialogue.prompt.max_tokens
    pieces = []
    try:
        async with model_request_stream(
            model,
            [*providers._messages(dialogue.prompt), *dialogue.exchanged],
            model_settings=ModelSettings(max_tokens=most) if most else None,
            model_request_parameters=ModelRequestParameters(function_tools=tools),
        ) as stream:
            try:
                async for event in stream:
                    if piece := providers._text_of(event):
                        pieces.append(piece)
                        listener.stream(piece)
            finally:
                listener.count(usage_of(model, stream))
    except ModelHTTPError as error:
        body = str(error.body)[:500]
        raise QadraError(f"the model {model.model_name} answered {error.status_code}: {body}") from None
    except (AgentRunError, UserError) as error:
        raise QadraError(f"the call to the model {model.model_name} failed: {error}") from None
    dialogue.exchanged.append(response := stream.get())
    return Said(text="".join(pieces), calls=[_call(part) for part in response.tool_calls])


def _call(part: messages.ToolCallPart) -> Call:
    try:
        given = jsonvalues.loads(part.args_as_json_str())
    except Invalid:
        given = None
    return Call(id=part.tool_call_id, name=part.tool_name, arguments=given if isinstance(given, dict) else None)
