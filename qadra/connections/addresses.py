"""Which network addresses a flow may reach."""

from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

# Translation prefixes, whose last 32 bits are an IPv4 address: IPv4-compatible and NAT64.
_WRAPPERS = (ip_network("::/96"), ip_network("64:ff9b::/96"))


def is_public(text: str) -> bool:
    address = _unwrapped(text)
    site_local = isinstance(address, IPv6Address) and address.is_site_local
    return address.is_global and not (address.is_multicast or address.is_reserved or site_local)


def is_allowed(text: str, entries: Iterable[str]) -> bool:
    return is_public(text) or address_is_listed(text, entries)


def host_is_listed(host: str, port: int | None, entries: Iterable[str]) -> bool:
    """Return whether an entry names this host, alone or as `host:port`."""
    bracketed = f"[{host}]" if ":" in host else host
    return not {host, bracketed, f"{bracketed}:{port}"}.isdisjoint(entry.lower() for entry in entries)


def address_is_listed(text: str, entries: Iterable[str]) -> bool:
    """Return whether an entry is this address, or a network that holds it."""
    address = _unwrapped(text)
    for entry in entries:
        with suppress(ValueError):  # the entry is a host name
            if address in ip_network(entry, strict=False):
                return True
    return False


def only_for_the_administrator(host: str) -> str:
    """Return the message for a connection to a private address that a tenant's admin has made."""
    return (
        f"{host} is a private, loopback or link-local address; "
        "only the system administrator can add a connection for it, or list it in QADRA_HTTP_ALLOW"
    )


def _unwrapped(text: str) -> IPv4Address | IPv6Address:
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        if inner := address.ipv4_mapped or address.sixtofour:
            return inner
        if any(address in wrapper for wrapper in _WRAPPERS) and not address.is_loopback:
            return IPv4Address(address.packed[-4:])
    return address
