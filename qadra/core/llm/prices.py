"""What a call cost, by the list prices that come with genai-prices. Nothing is fetched."""

from genai_prices.data_snapshot import get_snapshot
from pydantic_ai.models import StreamedResponse

from qadra.core.llm.usage import Usage, dollars

get_snapshot()  # read the prices now, off the event loop, as this module is imported


def usage_of(stream: StreamedResponse) -> Usage:
    """A model with no known price is counted as unpriced, and so is a call whose server did not say what it used."""
    tokens = stream.usage.input_tokens, stream.usage.output_tokens
    if not any(tokens):
        return Usage(unpriced_calls=1)
    try:
        return Usage(*tokens, known_cost_usd=dollars(float(stream.get().cost().total_price)))
    except (LookupError, ValueError):
        return Usage(*tokens, unpriced_calls=1)
