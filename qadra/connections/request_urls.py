"""The URL that a request is sent to. Its path and query stay byte for byte, since a signature may cover them.

yarl decodes `%2F` and its like in whatever it parses, and in a query that it updates. So it is given only the scheme
and the host to parse, and the rest as already encoded.
"""

import re
from urllib.parse import quote, unquote_plus, urlsplit

from yarl import URL

from qadra.connections import urls
from qadra.connections.secrets import MASK, PATH, Credentials, Scrubber
from qadra.core.errors import Forbidden, Invalid

_RESERVED = ":/?[]@!$&'()*+,;="
_STRAY_PERCENT = re.compile("%(?![0-9A-Fa-f]{2})")
_SEGMENT = re.compile("[^/]+")
_HAS_HOST = re.compile("([A-Za-z][A-Za-z0-9+.-]*:)?//")


def absolute(text: str) -> URL:
    """Parse an http:// or https:// URL. Only what no URL may hold is escaped, such as a space."""
    try:
        parsed, parts = URL(text.strip()), urlsplit(text.strip())
    except ValueError as error:
        raise Invalid(f"not a valid URL: {error}") from None
    if parsed.scheme not in ("http", "https") or not parsed.host:
        shown = str(parsed.with_query(None))[:80]
        raise Invalid(f'the URL must start with http:// or https://, and "{shown}" does not')
    return _at(parsed, parts.path, parts.query)


def under(credentials: Credentials, text: str) -> URL:
    """Return the URL at a connection's origin that a path under its URL, or a whole URL, names."""
    base, text = absolute(credentials.url).with_user(None), text.strip()
    prefix = base.raw_path.rstrip("/")
    if not _HAS_HOST.match(text):
        path, _, query = text.partition("#")[0].partition("?")
        return _at(base, f"{prefix}/{path.lstrip('/')}" if path else base.raw_path, query)
    if not (text.lower().startswith(f"{base.scheme}:") and same_origin(url := absolute(text), base)):
        where = f", to {absolute(text).origin()}" if text.lower().startswith(("http:", "https:")) else ""
        raise Forbidden(f"the connection is for {base.origin()}, and this URL leads elsewhere{where}")
    # A link from an earlier reply has lost any key that is in the connection's path.
    for hidden in (Scrubber(credentials).text(prefix), _SEGMENT.sub(MASK, prefix)):
        if is_under(url.raw_path, hidden):
            return _at(url, prefix + url.raw_path.removeprefix(hidden), url.raw_query_string)
    return url


def concealed(credentials: Credentials, text: str) -> str:
    """Return a reply's URL with the connection's own path masked, if that is not to be shown. `under` restores it."""
    base = absolute(credentials.url)
    origin, prefix = str(base.origin()), base.raw_path.rstrip("/")
    if urls.address(credentials.url, path_is_plain=PATH in credentials.plain) == urls.location(credentials.url):
        return text
    start = origin + Scrubber(credentials).text(prefix)
    is_own = is_under(text.partition("?")[0], start)
    return origin + _SEGMENT.sub(MASK, prefix) + text.removeprefix(start) if is_own else text


def is_under(path: str, prefix: str) -> bool:
    return f"{path}/".startswith(f"{prefix}/")


def join(url: URL, link: str) -> URL:
    """Return where a link in the reply from `url` leads, such as a redirect's."""
    link = link.strip()
    if re.match("[A-Za-z][A-Za-z0-9+.-]*:|//", link):
        return absolute(f"{url.scheme}:{link}" if link.startswith("//") else link)
    path, has_query, query = link.partition("#")[0].partition("?")
    if not path:
        return _at(url, url.raw_path, query if has_query else url.raw_query_string)
    return _at(url, path if path.startswith("/") else f"{url.raw_path.rpartition('/')[0]}/{path}", query)


def with_parameters(url: URL, query: str) -> URL:
    """Return the URL with the parameters of an encoded query, which take the place of any of the same names."""
    given: dict[str, list[str]] = {}
    for pair in filter(None, query.split("&")):
        given.setdefault(_name(pair), []).append(pair)
    names, pairs = set(given), []
    for pair in url.raw_query_string.split("&") if url.raw_query_string else ():
        pairs += given.pop(_name(pair), []) if _name(pair) in names else [pair]
    return _at(url, url.raw_path, "&".join([*pairs, *(pair for rest in given.values() for pair in rest)]))


def without_parameter(text: str, name: str) -> str:
    path, _, query = text.partition("#")[0].partition("?")
    rest = "&".join(pair for pair in query.split("&") if _name(pair) != name)
    return f"{path}?{rest}" if rest else path


def same_origin(one: URL, other: URL) -> bool:
    return (one.scheme, one.host, one.port) == (other.scheme, other.host, other.port)


def _at(origin: URL, path: str, query: str) -> URL:
    """Return a URL at this origin, whatever the path holds. Its `.` and `..` segments are resolved."""
    rest = URL.build(path=_escape(path) or "/", query_string=_escape(query), encoded=True)
    return origin.with_path("/").join(rest)


def _escape(text: str) -> str:
    # A header's bytes that are not UTF-8 come as surrogates.
    return quote(_STRAY_PERCENT.sub("%25", text), safe=f"{_RESERVED}%", errors="surrogateescape")


def _name(pair: str) -> str:
    return unquote_plus(pair.partition("=")[0])
