"""A member at the front door: in this process through Django's test client, or over HTTP to a real server."""

import json
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from uuid import uuid4

import httpx
from asgiref.sync import async_to_sync
from django.db import connection
from django.test import Client

from tests.services import eventually


class Api:
    def __init__(self, token, base_url=None):
        self.token, self.base_url = token, base_url
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.http = httpx.Client(base_url=base_url, headers=self.headers, timeout=90) if base_url else None

    def send(self, method, path, body=None, headers=None):
        content = body if isinstance(body, str | bytes) else "" if body is None else json.dumps(body)
        if self.http:
            headers = {"Content-Type": "application/json", **(headers or {})}
            return self.http.request(method, f"/api{path}", content=content, headers=headers)
        client = Client(headers=self.headers, raise_request_exception=False)
        response = client.generic(method, f"/api{path}", content, "application/json", headers=headers)
        if response.streaming and response["Content-Type"] == "application/json":  # a long list
            content = async_to_sync(_joined)(response.streaming_content)
            return httpx.Response(response.status_code, headers=dict(response.headers), content=content)
        return response

    def call(self, method, path, body=None, *, expect=None, headers=None):
        """The reply's JSON, which must come with a status of success or else `expect`. Of an error, its envelope."""
        response = self.send(method, path, body, headers)
        assert response.status_code == expect if expect else response.status_code < 300, response.content
        content = response.json() if response.content else None
        return content["error"] if response.status_code >= 400 else content

    def get(self, path, **options):
        return self.call("GET", path, **options)

    def post(self, path, body=None, **options):
        return self.call("POST", path, body, **options)

    def save(self, flow_data, **fields):
        return self.post("/flows", {"name": f"flow-{uuid4()}", "flow_data": flow_data, **fields}, expect=201)

    def start(self, flow, input=None, *, wait=0, **options):
        """`flow` is a saved flow, or a graph to save first."""
        flow = flow if "id" in flow else self.save(flow)
        return self.post(f"/flows/{flow['id']}/execute?wait={wait}", {"input": input or {}}, **options)

    def run(self, flow, input=None, **options):
        return self.start(flow, input, wait=60, **options)

    def tries(self, flow, node, *, node_id="n1", expect=201, **body):
        """The trial of a node, once it has ended."""
        body = {"node": {"id": node_id, **node}, **body}
        return self.post(f"/flows/{flow['id']}/trials?wait=60", body, expect=expect)

    def read(self, execution, *, wait=0, **options):
        return self.get(f"/flows/executions/{execution['id']}?wait={wait}", **options)

    def rested(self, execution):
        return self.read(execution, wait=60)

    def until(self, execution, check):
        return eventually(lambda: check(now := self.read(execution)) and now)

    def answer(self, execution, input=None, *, wait=60, expect=None, **which):
        path = f"/flows/executions/{execution['id']}/input?wait={wait}"
        return self.post(path, {"input": input or {}, **which}, expect=expect)

    def cancel(self, execution, **options):
        return self.post(f"/flows/executions/{execution['id']}/cancel", **options)

    def events(self, execution, kind=None):
        found = self.get(f"/flows/executions/{execution['id']}/events")["results"]
        return [event for event in found if kind in (None, event["event"])]

    def stream(self, path, *, method="GET", body=None, headers=None):
        """Each message of a real server's SSE stream."""
        headers = {"Accept": "text/event-stream", **(headers or {})}
        with self.http.stream(method, f"/api{path}", json=body, headers=headers) as response:
            assert response.status_code == 200, response.read()
            for line in response.iter_lines():
                if line.startswith("data:"):
                    yield json.loads(line.removeprefix("data:"))


async def _joined(chunks):
    return b"".join([chunk async for chunk in chunks])


def at_once(*calls):
    """The results of these calls, each made in a thread of its own at the same moment."""
    barrier = Barrier(len(calls))

    def make(call):
        barrier.wait()
        try:
            return call()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(make, calls))
