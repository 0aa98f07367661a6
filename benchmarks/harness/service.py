"""An HTTP service for flows to call. It has a process of its own and no thread for a call, so it can hold thousands.

A request to `/NAME` is counted under that name. `?held=1` answers it only after `release`, `?sleep=` after that many
seconds, and `?megabytes=` with that much JSON.
"""

import asyncio
import json
import resource
from collections import Counter
from contextlib import contextmanager
from functools import cache

import httpx
from aiohttp import web

from benchmarks.harness import apart
from tests import services


class Service:
    def __init__(self, port):
        self.port, self.url = port, f"http://127.0.0.1:{port}"
        self.http = httpx.Client(base_url=self.url, timeout=60)

    def counts(self, name):
        """How many of these calls have been `received` and `answered`, and how many are `open`."""
        return self.http.get(f"/control/counts/{name}").json()

    def release(self):
        self.http.post("/control/release").raise_for_status()


@contextmanager
def running():
    with apart.process() as process:
        process.begin(_serve, port := services.free_port())
        services.eventually(lambda: services.is_listening(port), 60, "the service")
        yield Service(port)


@cache
def records(megabytes):
    """JSON of about this size, with many small values, as a service's export has."""
    record = {"id": 1234567, "name": "Ada Lovelace", "tags": ["new", "paid"], "total": 12.5, "note": "thank you " * 3}
    return json.dumps([record] * int(megabytes * 1_000_000 / (len(json.dumps(record)) + 2))).encode()


def _serve(port):
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65_536), most_files))
    received, answered, still_open, gate = Counter(), Counter(), Counter(), asyncio.Event()

    async def answer(request):
        name, query = request.match_info["name"], request.query
        received[name] += 1
        still_open[name] += 1
        try:
            if "held" in query:
                await gate.wait()
            await asyncio.sleep(float(query.get("sleep", 0)))
        finally:
            still_open[name] -= 1
        answered[name] += 1
        return web.Response(body=records(float(query.get("megabytes", 0))), content_type="application/json")

    async def counts(request):
        name = request.match_info["name"]
        return web.json_response({"received": received[name], "answered": answered[name], "open": still_open[name]})

    async def release(request):
        gate.set()
        return web.Response()

    app = web.Application()
    app.router.add_get("/control/counts/{name}", counts)
    app.router.add_post("/control/release", release)
    app.router.add_route("*", "/{name}", answer)
    options = {"backlog": 4096, "access_log": None, "print": None, "handle_signals": False}
    web.run_app(app, host="127.0.0.1", port=port, handler_cancellation=True, **options)
