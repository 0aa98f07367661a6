"""Web search, through Exa or a self-hosted SearXNG. Calls run on `eventloop`."""

import asyncio
import re
from typing import Any

from django.conf import settings

from qadra.connections import Credentials, http
from qadra.core import jsonvalues
from qadra.core.errors import Invalid, QadraError

MAX_TEXT_CHARACTERS = 4000
MAX_REPLY_BYTES = 8 * 1024 * 1024
MAX_PAGES = 5
RETRY_SECONDS = (0.5, 2.0)
"""Seconds before each further try, after a 429 or a 5xx."""

_ADVICE = {
    ("Exa", 401): "check EXA_API_KEY",
    ("Exa", 402): "the account is out of credit",
    ("SearXNG", 403): "add json to search.formats in its settings.yml",
}


async def search(query: str, limit: int) -> tuple[list[dict[str, str]], str | None]:
    """Return results as `{title, url, text}`, and a note if some engines failed. Exa is used if both are set."""
    if not query.strip():
        raise Invalid("the query is empty")
    if settings.EXA_API_KEY:
        return await _exa(query, limit), None
    if settings.SEARXNG_URL:
        return await _searxng(query, limit)
    raise Invalid("no web search is configured: set EXA_API_KEY, or SEARXNG_URL", code="no_search")


async def _exa(query: str, limit: int) -> list[dict[str, str]]:
    payload = {"query": query, "numResults": limit, "contents": {"text": {"maxCharacters": MAX_TEXT_CHARACTERS}}}
    headers = {"Content-Type": "application/json"}
    request = http.Request(url="search", method="POST", headers=headers, body=jsonvalues.dumps(payload).encode())
    credentials = Credentials(url=settings.EXA_BASE_URL, headers={"x-api-key": settings.EXA_API_KEY})
    return list(_by_url(await _call("Exa", request, credentials), "text").values())[:limit]


async def _searxng(query: str, limit: int) -> tuple[list[dict[str, str]], str | None]:
    # A word that starts with one of these would choose an engine, a language, a timeout or a redirect.
    plain = re.sub(r"(?<!\S)[!:<]+", "", query)
    credentials = Credentials(url=settings.SEARXNG_URL.rstrip("/").removesuffix("/search"), headers={})
    found: dict[str, dict[str, str]] = {}
    failed: set[str] = set()
    for page in range(1, MAX_PAGES + 1):
        request = http.Request(url="search", query=[("q", plain), ("format", "json"), ("pageno", str(page))])
        reply = await _call("SearXNG", request, credentials)
        failed.update(": ".join(map(str, engine)) for engine in reply.get("unresponsive_engines") or ())
        new = {url: result for url, result in _by_url(reply, "content").items() if url not in found}
        found |= new
        if not new or len(found) >= limit:
            break
    note = f"these engines of SearXNG failed: {', '.join(sorted(failed))}" if failed else None
    if note and not found:
        raise QadraError(f"nothing was found, and {note}")
    return list(found.values())[:limit], note


async def _call(service: str, request: http.Request, credentials: Credentials) -> dict[str, Any]:
    for pause in (*RETRY_SECONDS, None):
        reply = await http.send(request, credentials=credentials, max_bytes=MAX_REPLY_BYTES)
        if pause is None or (reply.status != 429 and reply.status < 500):
            break
        await asyncio.sleep(pause)
    if reply.status >= 400:
        cause = _ADVICE.get((service, reply.status)) or reply.excerpt(300)
        message = f"{service} answered {reply.status}: {cause}".rstrip(": ")
        raise QadraError(message, details=reply.details(), retry_at=reply.retry_at())
    try:
        body = jsonvalues.loads(reply.body)
    except Invalid:
        body = None
    if not (isinstance(body, dict) and isinstance(body.get("results"), list)):
        raise QadraError(f"the reply of {service} holds no list of results; check its URL")
    return body


def _by_url(reply: dict[str, Any], text_key: str) -> dict[str, dict[str, str]]:
    results = (result for result in reply["results"] if isinstance(result, dict) and result.get("url"))
    return {
        str(result["url"]): {
            "title": str(result.get("title") or ""),
            "url": str(result["url"]),
            "text": str(result.get(text_key) or "")[:MAX_TEXT_CHARACTERS],
        }
        for result in results
    }
