"""Giving each operation of a document a name of its own."""

import hashlib
import re
from collections import Counter
from collections.abc import Mapping

MAX_LENGTH = 120

Route = tuple[str, str]
"""An operation's method and path."""


def assign(ids: Mapping[Route, str]) -> dict[Route, str]:
    """Return a name for each operation, from its `operationId` or else its route.

    A name that is shared or too long ends in a digest of the route, so no name depends on the document's order. Of
    those that share one, an operation whose id needed no change keeps it.
    """
    wanted = {route: re.sub(r"[^A-Za-z0-9_-]", "_", given) or _from_route(route) for route, given in ids.items()}
    wanting, having = Counter(wanted.values()), Counter(ids.values())
    names = {}
    for route, name in wanted.items():
        is_own = wanting[name] == 1 or (ids[route] == name and having[name] == 1)
        names[route] = name if is_own and len(name) <= MAX_LENGTH else f"{name[:MAX_LENGTH]}_{_digest(route)}"
    return names


def _from_route(route: Route) -> str:
    method, path = route
    return "_".join([method.lower(), *re.findall(r"[A-Za-z0-9-]+", path)])


def _digest(route: Route) -> str:
    return hashlib.sha256(" ".join(route).encode()).hexdigest()[:8]
