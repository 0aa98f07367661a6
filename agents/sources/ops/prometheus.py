"""An allowlisted PromQL query over the last minutes, with each series summed up in a few figures."""

import json
import math
import time
from contextlib import suppress
from statistics import fmean
from typing import Any

from agents.tools.contract import Target, ToolError
from qadra.connections import http
from qadra.connections.client import ConnectionClient
from qadra.core.errors import QadraError

STEPS = 60
MAX_SERIES = 20
MAX_BYTES = 16_000_000


async def query(target: Target, minutes: int) -> dict[str, Any]:
    assert target.connection
    end = round(time.time(), 3)
    span = {"start": f"{end - minutes * 60:.3f}", "end": f"{end:.3f}", "step": f"{minutes * 60 / STEPS:g}"}
    request = http.Request(url="api/v1/query_range", query=[("query", target.value), *span.items(), ("timeout", "30s")])
    try:
        reply = await ConnectionClient(target.connection).send(request, max_bytes=MAX_BYTES)
        answer = json.loads(reply.body)
        if answer["status"] != "success":
            raise ToolError(f"Prometheus answered: {answer['error']}")
        series = [_summary(item) for item in answer["data"]["result"]]
    except QadraError as error:
        raise ToolError(error.message) from None
    except (ValueError, KeyError, TypeError):
        raise ToolError(f"{target.connection.address} answered {reply.status}, and not as Prometheus does") from None
    series.sort(key=lambda item: math.inf if item["last"] is None else -item["last"])
    return {
        "query": target.value,
        "minutes": minutes,
        "series": series[:MAX_SERIES],
        "omitted": len(series[MAX_SERIES:]),
        "warnings": answer.get("warnings", []),
    }


async def test(client: ConnectionClient) -> str:
    """Run a query of a constant, which servers that only speak Prometheus's query API answer too."""
    reply = await client.send(http.Request(url="api/v1/query", query=[("query", "1")]), max_bytes=MAX_BYTES)
    with suppress(ValueError, KeyError, TypeError):
        if json.loads(reply.body)["status"] == "success":
            return "Prometheus answered a query."
    raise ToolError(f"it answered {reply.status}, and not as Prometheus does")


def _summary(series: dict[str, Any]) -> dict[str, Any]:
    """Summarise a series. A sample arrives as text, and may be NaN or infinite, which JSON cannot hold."""
    samples = [float(value) for _, value in series.get("values", [])]
    finite = [sample for sample in samples if math.isfinite(sample)]
    return {
        "labels": series["metric"],
        "first": finite[0] if finite else None,
        "last": samples[-1] if samples and math.isfinite(samples[-1]) else None,
        "min": min(finite, default=None),
        "mean": float(f"{fmean(finite):.6g}") if finite else None,
        "max": max(finite, default=None),
    }
