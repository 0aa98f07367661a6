"""The load generator: a few clients on one event loop, each of which sends its next request when it has a reply."""

import asyncio
import json

import aiohttp

CLIENTS = 8


def post_many(url, token, body, count):
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    content, turns = json.dumps(body).encode(), iter(range(count))

    async def client(session):
        for _ in turns:
            async with session.post(url, data=content) as response:
                reply = await response.read()
                assert response.status == 202, reply

    async def everyone():
        async with aiohttp.ClientSession(headers=headers, cookie_jar=aiohttp.DummyCookieJar()) as session:
            await asyncio.gather(*(client(session) for _ in range(CLIENTS)))

    asyncio.run(everyone())


def start_many(api, flow, count, input=None):
    post_many(f"{api.base_url}/api/flows/{flow['id']}/execute", api.token, {"input": input or {}}, count)
