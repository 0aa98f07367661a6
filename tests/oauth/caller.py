"""Another process on the tests' database. For each line of its input, it makes that many calls at once."""

import asyncio
import json
import sys

import django
from django.conf import settings


def main(database, connection_id):
    settings.DATABASES["default"]["NAME"] = database
    django.setup()
    from qadra.connections.client import ConnectionClient
    from qadra.connections.http import Request
    from qadra.connections.oauth import provider  # noqa: F401 - so that no process starts its renewal late
    from qadra.core import eventloop
    from qadra.core.models import Connection

    connection = Connection.objects.get(pk=connection_id)

    async def call(count):
        calls = (ConnectionClient(connection).send(Request(url="tickets")) for _ in range(count))
        replies = await asyncio.gather(*calls, return_exceptions=True)
        print(json.dumps([repr(each) if isinstance(each, Exception) else each.status for each in replies]), flush=True)

    print(json.dumps("ready"), flush=True)
    for line in sys.stdin:
        eventloop.submit(call(int(line)))


if __name__ == "__main__":
    main(*sys.argv[1:])
