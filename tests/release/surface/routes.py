"""The lines of the API's routes with their fields, of the other HTTP routes, and of the WebSocket routes."""

import gc
import re
from importlib import import_module
from uuid import UUID

from channels.routing import URLRouter
from django.urls import URLResolver, get_resolver
from django.urls.resolvers import RoutePattern

from tests.release.surface import schemas

PARAMETER = re.compile(r"<[^>]+>|\{[^}]*\}")


def lines(client):
    document = client.get("/api/schema?format=json", headers={"Accept": "application/json"}).json()
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            yield from _operation(f"api {_unnamed(path)} {method.upper()}", operation, document)
    described = {_unnamed(path) for path in document["paths"]}
    for path in _paths(get_resolver().url_patterns):
        if _unnamed(path) not in described:
            yield from (f"route {_unnamed(path)} {method}" for method in _methods(client, path))
    # The router is wrapped in middleware that does not say what it wraps.
    import_module("qadra.asgi")
    for router in [each for each in gc.get_objects() if type(each) is URLRouter]:
        yield from (f"websocket {_unnamed(path)}" for path in _paths(router.routes))


def _operation(route, operation, document):
    yield route
    for parameter in operation.get("parameters", ()):
        if parameter["in"] != "path":
            name = f"{parameter['in']} {parameter['name']}"
            yield from schemas.lines(f"{route} {name}", parameter["schema"], document=document, is_input=True)
            if parameter.get("required"):
                yield f"{route} requires {name}"
    for media_type, content in operation.get("requestBody", {}).get("content", {}).items():
        body = f"{route} request{_unless_json(media_type)}"
        found = list(schemas.lines(body, content["schema"], document=document, is_input=True))
        yield from found
        # A route that took no body at all must not come to require one.
        if any(line.startswith(f"{body} requires ") for line in found):
            yield f"{route} requires a body"
    for status, response in operation["responses"].items():
        yield f"{route} response {status}"
        # Every route has the same error envelope, so its fields are listed once.
        reply = "api error" if status == "default" else f"{route} response {status}"
        for media_type, content in response.get("content", {}).items():
            owner = reply + _unless_json(media_type)
            yield from schemas.lines(owner, content["schema"], document=document, is_input=False)


def _unless_json(media_type):
    return "" if media_type == "application/json" else f" as {media_type}"


def _paths(patterns, prefix="/"):
    """Gives each route's whole path. A regular expression counts only if it spells out a path, as `^mcp/?$` does."""
    for entry in patterns:
        if isinstance(entry, URLResolver):
            yield from _paths(entry.url_patterns, f"{prefix}{entry.pattern}")
        elif isinstance(entry.pattern, RoutePattern):
            yield f"{prefix}{entry.pattern}"
        elif plain := re.fullmatch(r"\^([\w/-]+?)(/\?)?\$", str(entry.pattern)):
            yield from (f"{prefix}{plain[1]}{ending}" for ending in (("", "/") if plain[2] else ("",)))


def _methods(client, path):
    """Asks the view whether it allows GET and POST. One that refuses no method is listed under GET alone."""
    sample = PARAMETER.sub(lambda found: "1" if found[0].startswith("<int:") else str(UUID(int=0)), path)
    allowed = client.trace(sample).headers.get("Allow", "GET")
    return [method for method in ("GET", "POST") if method in allowed]


def _unnamed(path):
    """Drops the names of a path's parameters, which no caller sends."""
    return PARAMETER.sub("{}", path)
