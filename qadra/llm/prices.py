"""What a call cost, by its connection's prices or the list prices that come with genai-prices. Nothing is fetched."""

from dataclasses import replace

from genai_prices.data_snapshot import get_snapshot
from pydantic_ai.messages import ModelResponse

from qadra.llm.resolution import ResolvedModel
from qadra.llm.usage import Usage, dollars

MAX_UNLISTED = 1_000

_unlisted: set[tuple[str | None, ...]] = set()
"""The models that have no list price, such as local ones. genai-prices would search all its lists for each call."""

get_snapshot()  # read the prices now, off the event loop, as this module is imported


def usage_of(resolved: ResolvedModel, reply: ModelResponse) -> Usage:
    """Return a call's usage at its connection's price, or as the model that the server used, or as the one asked for.

    A call is unpriced if none of these has a price, or if its server did not say how many tokens it took.
    """
    tokens = reply.usage.input_tokens, reply.usage.output_tokens
    if any(tokens) and (price := resolved.price):
        return Usage(*tokens, known_cost_usd=dollars((tokens[0] * price.input + tokens[1] * price.output) / 1e6))
    for name in dict.fromkeys((reply.model_name, resolved.at_provider)) if any(tokens) else ():
        if (cost := _listed_cost(replace(reply, model_name=name))) is not None:
            return Usage(*tokens, known_cost_usd=cost)
    return Usage(*tokens, unpriced_calls=1)


def _listed_cost(reply: ModelResponse) -> float | None:
    if (model := (reply.model_name, reply.provider_name, reply.provider_url)) in _unlisted:
        return None
    try:
        return dollars(float(reply.cost().total_price))
    except LookupError:
        if len(_unlisted) < MAX_UNLISTED:
            _unlisted.add(model)
    except ValueError:
        pass
    return None
