import json

from django.test import Client

from flows.services import provenance
from tests.graphs import line


def add(member, flow=None, *, expect=201, **fields):
    """A schedule if it has `cron`, a mailbox if `connection`, or else a webhook. `flow` is saved, or a graph."""
    flow = flow if flow and "id" in flow else member.save(flow or line())
    kind = "schedule" if "cron" in fields else "mailbox" if "connection" in fields else "webhook"
    given = {"name": "first", "kind": kind, **fields}
    return member.post(f"/flows/{flow['id']}/triggers", given, expect=expect)


def change(member, trigger, *, expect=200, **fields):
    return member.call("PATCH", f"/triggers/{trigger['id']}", fields, expect=expect)


def post(hook, body=None, *, headers=None, content_type="application/json"):
    """Post to a webhook, as its sender, and give the whole reply."""
    content = body if isinstance(body, bytes) else json.dumps(body or {})
    headers = {"Authorization": f"Bearer {hook['secret']}", **(headers or {})}
    return Client(enforce_csrf_checks=True).generic("POST", hook["url"], content, content_type, headers=headers)


def call(hook, body=None, *, expect=202, **options):
    """Post to a webhook, and give the reply's JSON. Of an error, its envelope."""
    reply = post(hook, body, **options)
    assert expect in (None, reply.status_code), reply.content
    return reply.json().get("error", reply.json())


def firings(member, trigger):
    """Oldest first."""
    return member.get(f"/triggers/{trigger['id']}/firings?limit=200")["results"][::-1]


def started(member, trigger):
    return member.get(f"/flows/executions?flow={trigger['flow_id']}&limit=200")["results"][::-1]


def untrusted(firing):
    """What the firing's execution has taken in from outside."""
    return [value for _, value in provenance.sources([firing["execution_id"]], provenance.Kind.UNTRUSTED)]


def execution_of(member, firing):
    return member.rested({"id": firing["execution_id"]})
