"""What a call cost, by the list prices that come with genai-prices. Nothing is fetched."""

from contextlib import suppress
from dataclasses import replace

from genai_prices.data_snapshot import get_snapshot
from pydantic_ai.models import Model, StreamedResponse

from qadra.llm.usage import Usage, dollars

get_snapshot()  # read the prices now, off the event loop, as this module is imported


def usage_of(model: Model, stream: StreamedResponse) -> Usage:
    """Return a call's usage, priced as the model that the server says it used, or else as the one asked for.

    A call is unpriced if neither is listed, or if its server did not say how many tokens it took.
    """
    tokens, reply = (stream.usage.input_tokens, stream.usage.output_tokens), stream.get()
    for name in dict.fromkeys((reply.model_name, model.model_name)) if any(tokens) else ():
        with suppress(LookupError, ValueError):
            return Usage(*tokens, known_cost_usd=dollars(float(replace(reply, model_name=name).cost().total_price)))
    return Usage(*tokens, unpriced_calls=1)
