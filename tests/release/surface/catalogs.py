"""The lines of the node types, built-in tools and agents, events and metrics."""

from prometheus_client.parser import text_string_to_metric_families
from pydantic import TypeAdapter

# This is the only private name that the listing needs, as no route describes the events. Follow it if it moves.
from flows.engine.events import Event
from tests.release.surface import schemas


def lines(client):
    for kind in client.get("/api/flows/node-types").json()["results"]:
        yield from schemas.lines(f"node {kind['type']}", kind["schema"], is_input=True)
        yield from (f"node {kind['type']} leaves by {handle or 'the ordinary handle'}" for handle in kind["handles"])
    for tool in client.get("/api/tools").json()["results"]:
        yield from schemas.lines(f"tool {tool['name']}", tool["arguments"], is_input=True)
    yield from (f"agent {agent['name']}" for agent in client.get("/api/agents").json()["results"])
    for event in _subclasses(Event):
        if "name" in vars(event):
            yield from schemas.lines(f"event {event.name}", TypeAdapter(event).json_schema(), is_input=False)
    for family in text_string_to_metric_families(client.get("/metrics").text):
        yield f"metric {family.name}{'_total' * (family.type == 'counter')}: {family.type}"


def _subclasses(base):
    for subclass in base.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)
