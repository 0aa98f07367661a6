"""Finding a request's client. Forwarding headers count only when a proxy in QADRA_TRUSTED_PROXIES sent them."""

import re
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from qadra.web.middleware import GetResponse

_WITH_PORT = re.compile(r"\[(.+)\](?::\d+)?|([\d.]+):\d+")


def middleware(get_response: GetResponse) -> GetResponse:
    def forwarded(request: HttpRequest) -> HttpResponse:
        meta = request.META
        if settings.QADRA_TRUSTED_PROXIES and _is_trusted(peer := meta.get("REMOTE_ADDR", "")):
            meta["REMOTE_ADDR"] = client(peer, meta.get("HTTP_X_FORWARDED_FOR", ""))
            if scheme := meta.get("HTTP_X_FORWARDED_PROTO"):
                meta["qadra.scheme"] = scheme
        return get_response(request)

    return forwarded


def client(peer: str, forwarded_for: str) -> str:
    """Return the nearest hop that is not a trusted proxy. That hop may have made up any that are listed before it."""
    for hop in reversed(forwarded_for.split(",")):
        if not _is_trusted(peer) or (address := _parsed(hop.strip()[:64])) is None:
            break
        peer = str(address)
    return peer


def client_network(text: str) -> str:
    """Return the addresses that one client can send from: an IPv4 address, or a whole IPv6 /64."""
    address = _parsed(text)
    return address.packed[:8].hex() if isinstance(address, IPv6Address) else str(address)


def _is_trusted(text: str) -> bool:
    address = _parsed(text)
    return address is not None and any(address in network for network in settings.QADRA_TRUSTED_PROXIES)


@lru_cache(maxsize=4096)
def _parsed(text: str) -> IPv4Address | IPv6Address | None:
    if found := _WITH_PORT.fullmatch(text):
        text = found[1] or found[2]
    try:
        address = ip_address(text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
