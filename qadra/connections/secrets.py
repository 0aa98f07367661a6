"""How a connection's credentials go into a request, and how they may come back in a reply."""

import base64
import json
import re
from urllib.parse import quote

from yarl import URL

from qadra.connections.store import Credentials

# Others, such as an API's version or an account's number, may well be in a reply as data.
_SECRET_NAME = re.compile("auth|key|token|secret|cookie|sig|pass|session|credential|^code$", re.IGNORECASE)
_SHORTEST_SECRET = 8


def headers_of(credentials: Credentials) -> dict[str, str]:
    home = URL(credentials.url)
    if home.user is None and home.password is None:
        return credentials.headers
    basic = base64.b64encode(f"{home.user or ''}:{home.password or ''}".encode()).decode()
    return {"Authorization": f"Basic {basic}", **credentials.headers}


def spellings(credentials: Credentials) -> list[str]:
    """Each way in which a reply may spell one of the secrets, longest first."""
    home = URL(credentials.url)
    named = [*headers_of(credentials).items(), *home.query.items()]
    secrets = {home.password or "", *(value.rpartition(" ")[2] for name, value in named if _SECRET_NAME.search(name))}
    found = {
        spelling
        for secret in secrets
        if len(secret) >= _SHORTEST_SECRET
        for spelling in (secret, quote(secret, safe=""), json.dumps(secret)[1:-1])
    }
    return sorted(found, key=len, reverse=True)
