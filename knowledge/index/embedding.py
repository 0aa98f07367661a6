"""Turning text into vectors, with a local model or an OpenAI-compatible server."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, wait
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np
from django.conf import settings
from numpy.typing import NDArray

from qadra.core.errors import QadraError

log = logging.getLogger(__name__)

Matrix = NDArray[np.float32]
Embed = Callable[[Sequence[str], bool], Iterable[Any]]
"""A function that takes texts, and whether they are queries, and returns a vector for each."""

OFF = "off"
MINI_LM = "Xenova/all-MiniLM-L6-v2"
RETRY_SECONDS = 60
QUERY_SECONDS = 20
"""How long a search waits for the model before it goes on with keywords."""

_loads: dict[tuple[str, ...], tuple[float, Future[Embed]]] = {}
_lock = threading.Lock()


class EmbeddingsUnavailable(QadraError):
    code = "no_embeddings"
    status = 503


def model_name() -> str:
    return settings.QADRA_EMBEDDING_MODEL


def embed(texts: Sequence[str], *, is_query: bool = False) -> Matrix:
    """Return a matrix with one row of unit length for each text."""
    loading = _model_future()
    if not wait([loading], QUERY_SECONDS if is_query else None).done:
        raise EmbeddingsUnavailable(f"the embedding model {model_name()} is still loading")
    if error := loading.exception():
        raise EmbeddingsUnavailable(f"the embedding model {model_name()} cannot be loaded: {error}")
    try:
        matrix = np.array(list(loading.result()(texts, is_query)), dtype=np.float32)
        if matrix.ndim != 2 or len(matrix) != len(texts) or not matrix.size or not np.isfinite(matrix).all():
            raise ValueError("it did not give one vector for each text")
    except Exception as error:  # each backend has errors of its own, and none may stop keyword search
        log.warning("the embedding model %s failed: %s", model_name(), type(error).__name__)
        cause = f"its server answered {code}" if (code := getattr(error, "status_code", None)) else str(error)[:200]
        raise EmbeddingsUnavailable(f"the embedding model {model_name()} failed: {cause}") from None
    return matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-12)


def _model_future() -> Future[Embed]:
    """Return the model's future. It loads on a thread, as a download can take minutes. A failure is kept a while."""
    key = (model_name(), settings.QADRA_EMBEDDING_BASE_URL)
    with _lock:
        since, future = _loads.get(key, (0, None))
        if future is None or (future.done() and future.exception() and time.monotonic() - since > RETRY_SECONDS):
            future = Future()
            _loads[key] = time.monotonic(), future
            threading.Thread(target=_load, args=(model_name(), future), daemon=True).start()
        return future


def _load(model: str, future: Future[Embed]) -> None:
    provider, _, name = model.partition(":")
    try:
        if provider not in ("local", "openai") or not name:
            raise ValueError("QADRA_EMBEDDING_MODEL must be local:NAME, openai:NAME or off")
        future.set_result(_local(name) if provider == "local" else _remote(name))
    except Exception as error:
        future.set_exception(error)


def _local(name: str) -> Embed:
    if not find_spec("fastembed"):
        raise ValueError(
            "fastembed is not installed (on an Intel Mac it needs Python 3.13 or earlier); "
            "install it, or set QADRA_EMBEDDING_MODEL to openai:NAME or off"
        )
    model = _fastembed()(name, cache_dir=settings.QADRA_EMBEDDING_FOLDER, enable_cpu_mem_arena=False)
    # On a CPU, padding a batch to its longest text costs more than batching saves.
    return lambda texts, is_query: model.query_embed(texts) if is_query else model.passage_embed(texts, batch_size=1)


@cache
def _fastembed() -> Any:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    TextEmbedding.add_custom_model(MINI_LM, PoolingType.MEAN, True, ModelSource(hf=MINI_LM), dim=384)
    return TextEmbedding


def _remote(name: str) -> Embed:
    from openai import OpenAI

    # The key of OpenAI itself is never sent to a server that was named for embeddings alone.
    base_url = settings.QADRA_EMBEDDING_BASE_URL or None
    client = OpenAI(base_url=base_url, api_key=settings.QADRA_EMBEDDING_API_KEY or ("none" if base_url else None))

    def call(texts: Sequence[str], is_query: bool) -> list[list[float]]:
        caller = client.with_options(timeout=QUERY_SECONDS, max_retries=0) if is_query else client
        reply = caller.embeddings.create(model=name, input=list(texts), encoding_format="float")
        # Gemini leaves out an index of 0.
        return [item.embedding for item in sorted(reply.data, key=lambda item: item.index or 0)]

    return call
