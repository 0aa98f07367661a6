"""Each model's client. That of a connection takes no address, key or header from the environment."""

import asyncio
from typing import Any

import httpx2
from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model, infer_model
from pydantic_ai.providers import infer_provider_class
from yarl import URL

from qadra.core.errors import Invalid
from qadra.llm import transport
from qadra.llm.resolution import ResolvedModel

MAX_LOADED_MODELS = 256
NO_KEY = "set-by-the-transport"

loaded: dict[ResolvedModel, Model] = {}
_lock = asyncio.Lock()


async def load(resolved: ResolvedModel) -> Model:
    """Return a model and its client. The first use imports its provider's SDK, off the loop."""
    if resolved not in loaded:
        async with _lock:
            if resolved not in loaded:
                loaded[resolved] = await asyncio.to_thread(_load, resolved)
                if len(loaded) > MAX_LOADED_MODELS:
                    del loaded[next(iter(loaded))]
    return loaded[resolved]


def _load(resolved: ResolvedModel) -> Model:
    resolved.provider.require_installed()
    name, connect = resolved.provider.name, _of_connection if resolved.endpoint else _of_the_environment
    try:
        model: Any = infer_model(f"{name}:{resolved.at_provider}", lambda _: connect(resolved))
    except UserError as error:
        raise Invalid(f"the model {resolved.name} is not set up: {str(error).partition(' or pass it')[0]}") from None
    except ValueError as error:  # such as a region that no host could have. Its words may quote a secret.
        cause = f"its client refuses its URL with {type(error).__name__}; an admin should check it"
        raise Invalid(f"the model {resolved.name} is not set up: {cause}") from None
    if name not in ("google", "bedrock"):
        model.client.max_retries = 0  # `attempts` and a node's `retry` are the only retries
    if name not in ("google", "bedrock", "anthropic"):
        _send_messages_as_they_are(model.client.chat.completions)
    return model


def _of_the_environment(resolved: ResolvedModel) -> Any:
    provider_class: Any = infer_provider_class(resolved.provider.name)
    return provider_class(http_client=transport.client(None))


def _of_connection(resolved: ResolvedModel) -> Any:
    assert resolved.endpoint
    provider, provider_class = resolved.provider, infer_provider_class(resolved.provider.name)
    url = resolved.endpoint.credentials.url
    base_url, http = (
        provider.base_url(url),
        transport.client(transport.ConnectionTransport(provider, resolved.endpoint)),
    )
    options: dict[str, Any] = {"base_url": base_url, "api_key": NO_KEY, "http_client": http}
    if provider.name == "bedrock":
        from qadra.llm import bedrock

        options = {"bedrock_client": bedrock.client(base_url, resolved.endpoint)}
    elif provider.name == "azure":
        options = {"openai_client": _azure_client(base_url, URL(url).query.get("api-version"), http)}
    return provider_class(**options)


def _azure_client(base_url: str, api_version: str | None, http: httpx2.AsyncClient) -> Any:
    """Return a client of the v1 API, or of the dated one whose routes name the deployment."""
    from openai import AsyncAzureOpenAI, AsyncOpenAI

    if base_url.endswith("/v1"):
        return AsyncOpenAI(base_url=base_url, api_key=NO_KEY, http_client=http)
    return AsyncAzureOpenAI(azure_endpoint=base_url, api_version=api_version, api_key=NO_KEY, http_client=http)


def _send_messages_as_they_are(completions: Any) -> None:
    """Have OpenAI's SDK take the messages and the tools through `extra_body`.

    Otherwise it walks them all against its type hints for every turn, on the loop, and changes nothing. It would walk
    a list once more, in search of large media, and leaves a tuple alone.
    """
    create = completions.create

    def create_directly(*, extra_body: Any = None, **options: Any) -> Any:
        large = {name: tuple(options.pop(name)) for name in ("tools", "messages") if options.get(name)}
        return create(**{"messages": [], **options}, extra_body={**large, **(extra_body or {})})

    completions.create = create_directly
