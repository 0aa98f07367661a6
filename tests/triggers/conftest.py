import json

from django.test import Client

from tests.graphs import line


def add(member, flow=None, *, expect=201, **fields):
    """A schedule if it has `cron`, or else a webhook. `flow` is a saved flow, or a graph to save first."""
    flow = flow if flow and "id" in flow else member.save(flow or line())
    given = {"name": "first", "kind": "schedule" if "cron" in fields else "webhook", **fields}
    return member.post(f"/flows/{flow['id']}/triggers", given, expect=expect)


def change(member, trigger, *, expect=200, **fields):
    return member.call("PATCH", f"/triggers/{trigger['id']}", fields, expect=expect)


def call(hook, body=None, *, expect=202, headers=None):
    """Post to a webhook, as its sender. Of an error, its envelope."""
    content = body if isinstance(body, bytes) else json.dumps(body or {})
    headers = {"Authorization": f"Bearer {hook['secret']}", **(headers or {})}
    reply = Client(enforce_csrf_checks=True).post(hook["url"], content, "application/json", headers=headers)
    assert expect in (None, reply.status_code), reply.content
    return reply.json().get("error", reply.json())


def firings(member, trigger):
    """Oldest first."""
    return member.get(f"/triggers/{trigger['id']}/firings?limit=200")["results"][::-1]


def started(member, trigger):
    return member.get(f"/flows/executions?flow={trigger['flow_id']}&limit=200")["results"][::-1]


def execution_of(member, firing):
    return member.rested({"id": firing["execution_id"]})
