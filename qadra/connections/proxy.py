"""The outbound proxy: which requests go through it, and the check of their address before they do."""

import asyncio
import socket
from collections.abc import Sequence
from contextlib import suppress

from django.conf import settings
from yarl import URL

from qadra.connections import addresses
from qadra.core.errors import Forbidden


def is_used_for(url: URL) -> bool:
    """Return whether there is a proxy, and QADRA_NO_PROXY names neither this host, its domain nor its network."""
    if not settings.QADRA_HTTP_PROXY:
        return False
    host, direct = url.host or "", settings.QADRA_NO_PROXY
    with suppress(ValueError):  # the host is a name
        if addresses.address_is_listed(host, direct):
            return False
    in_domain = any(f".{host}".endswith(f".{entry.lower().lstrip('*.')}") for entry in direct)
    return not (in_domain or addresses.host_is_listed(host, url.port, direct))


async def leads_to_allowed(url: URL, allowed: Sequence[str]) -> bool:
    """Return whether every address of the URL's host is public or allowed, as the proxy may pick any of them.

    The proxy looks the name up again, and may get another answer. Only its own rules can close that gap.
    """
    try:
        found = await asyncio.get_running_loop().getaddrinfo(url.raw_host, url.port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise Forbidden(
            f"the address of {url.host} cannot be looked up here, so it cannot be checked before it goes to the proxy; "
            "add a connection for it, or list it in QADRA_HTTP_ALLOW"
        ) from None
    return all(addresses.is_allowed(str(address), allowed) for *_, (address, *_) in found)
