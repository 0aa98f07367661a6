"""How a connection's credentials go into a request, and how they may come back in a reply."""

import base64
import json
import re
from urllib.parse import quote

from yarl import URL

from qadra.connections.store import Credentials

# Other values, such as an API's version or an account's number, may well be in a reply as data.
_SECRET_NAME = re.compile("auth|key|token|secret|cookie|sig|pass|session|credential|^code$", re.IGNORECASE)
_MIN_SECRET_LENGTH = 8


def headers_of(credentials: Credentials) -> dict[str, str]:
    url = URL(credentials.url)
    if url.user is None and url.password is None:
        return credentials.headers
    basic = base64.b64encode(f"{url.user or ''}:{url.password or ''}".encode()).decode()
    return {"Authorization": f"Basic {basic}", **credentials.headers}


def variants(credentials: Credentials) -> list[str]:
    """Return each form in which a reply may hold one of the secrets (plain, URL-encoded or JSON), longest first."""
    url = URL(credentials.url)
    named = [*headers_of(credentials).items(), *url.query.items()]
    secrets = {url.password or "", *(value.rpartition(" ")[2] for name, value in named if _SECRET_NAME.search(name))}
    found = {
        variant
        for secret in secrets
        if len(secret) >= _MIN_SECRET_LENGTH
        for variant in (secret, quote(secret, safe=""), json.dumps(secret)[1:-1])
    }
    return sorted(found, key=len, reverse=True)
