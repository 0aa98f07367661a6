"""A client of Amazon Bedrock. boto3 blocks, on a thread, so each of its requests is handed to the loop's client."""

import re
from collections.abc import Coroutine, Iterator
from functools import partial
from typing import Any

import aiohttp
import botocore.session
from botocore import UNSIGNED
from botocore.awsrequest import AWSResponse
from botocore.config import Config
from yarl import URL

from qadra.connections import http
from qadra.core import eventloop
from qadra.llm import transport
from qadra.llm.resolution import Endpoint

DEFAULT_REGION = "us-east-1"

_REGION = re.compile(r"(?<=\.)[a-z]{2}(-[a-z]+)+-\d(?=\.)")


def client(base_url: str, endpoint: Endpoint) -> Any:
    """Return a client that signs with `ID:SECRET[:SESSION_TOKEN]`, or else sends the key as a bearer token.

    Every choice is given, or botocore would look for it in the environment, its files and the metadata service.
    """
    key, url = endpoint.credentials.key, URL(endpoint.credentials.url)
    in_host = _REGION.search(url.host or "")
    names = ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")
    signing = dict(zip(names, key.split(":", 2), strict=False)) if ":" in key else {}
    config = Config(
        region_name=url.query.get("region") or (in_host[0] if in_host else DEFAULT_REGION),
        signature_version="v4" if signing else UNSIGNED,
        retries={"total_max_attempts": 1},
        defaults_mode="standard",
    )
    made = botocore.session.Session().create_client("bedrock-runtime", endpoint_url=base_url, config=config, **signing)
    bearer = {"Authorization": f"Bearer {key}"} if key and not signing else {}
    made.meta.events.register("before-send", partial(_send, endpoint, bearer))
    return made


def _send(endpoint: Endpoint, bearer: dict[str, str], request: Any, **_: Any) -> AWSResponse:
    headers = {name: value.decode() if isinstance(value, bytes) else value for name, value in request.headers.items()}
    url = URL(request.url, encoded=True)
    response = _on_loop(transport.send(endpoint, request.method, url, headers | bearer, request.body))
    return AWSResponse(request.url, response.status, dict(response.headers), _Body(response))


class _Body:
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response, self._chunks = response, http.chunks(response, transport.MAX_BYTES)

    def stream(self) -> Iterator[bytes]:
        while (chunk := _on_loop(self._next())) is not None:
            yield chunk

    def close(self) -> None:
        eventloop.loop().call_soon_threadsafe(self._response.close)

    async def _next(self) -> bytes | None:
        return await anext(self._chunks, None)


def _on_loop(call: Coroutine[Any, Any, Any]) -> Any:
    future = eventloop.submit(call)
    try:
        return future.result(transport.READ_SECONDS)
    finally:
        future.cancel()
