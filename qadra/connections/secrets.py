"""A connection's credentials: which parts are secret, and the one scrubber that takes them out of a reply."""

import base64
import html
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, quote, quote_plus, unquote, urlsplit

from qadra.core import jsonvalues

MASK = "[redacted]"
MIN_SECRET_LENGTH = 8
"""A shorter value would match ordinary text, and where it was replaced would show what it is."""
PATH = "path"
"""The name of the URL's path among a connection's parts. The others are named as its headers and parameters are."""

_AUTH_SCHEME = re.compile(r"^[A-Za-z-]+ (?=\S+$)")
_KEY_IN_PATH = re.compile(r"(?=.*[A-Z0-9]).{12,}")


@dataclass(frozen=True, kw_only=True)
class OAuthClient:
    """How a connection gets its tokens. With `authorize_url`, a person connects it; without, it needs nobody."""

    token_url: str
    client_id: str
    client_secret: str = field(default="", repr=False)
    scope: str = ""
    authorize_url: str = ""

    def basic_credentials(self) -> list[str]:
        """Return the id and the secret for Basic authentication: encoded as RFC 6749 says, and then as they are."""
        pairs = [f"{quote(self.client_id, safe='')}:{quote(self.client_secret, safe='')}"]
        pairs += [f"{self.client_id}:{self.client_secret}"]
        return [base64.b64encode(pair.encode()).decode() for pair in pairs]


@dataclass(frozen=True, kw_only=True)
class Credentials:
    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    key: str = field(default="", repr=False)
    """A model's key, which each provider wants in a place of its own."""
    plain: frozenset[str] = frozenset()
    """The names, in lower case, of the parts that are not secret."""
    oauth: OAuthClient | None = None
    access_token: str = field(default="", repr=False)
    """The OAuth token to send. `ConnectionClient` sets it at the moment of a call."""
    other_tokens: frozenset[str] = field(default=frozenset(), repr=False)
    """OAuth tokens that are not sent, and must not come back either."""
    is_trusted: bool = True
    """Whether the system administrator chose the URL. If not, every call is checked for a private address."""

    def request_headers(self) -> dict[str, str]:
        """Return the headers to send, with the OAuth token or the URL's user and password as `Authorization`."""
        if self.access_token:
            others = {name: value for name, value in self.headers.items() if name.lower() != "authorization"}
            return {**others, "Authorization": f"Bearer {self.access_token}"}
        return {"Authorization": f"Basic {basic}", **self.headers} if (basic := self._basic()) else self.headers

    def part_names(self) -> list[str]:
        """Return the names of the parts that can be declared plain."""
        path = [PATH] if urlsplit(self.url).path.strip("/") else []
        return list(dict.fromkeys([*(name for name, _ in self._named_values()), *path]))

    def too_short(self) -> list[str]:
        """Return the names of the secret parts that a reply could echo without being redacted."""
        parts = [("password", self._password()), ("key", self.key), *self._secret_values()]
        return [name for name, value in parts if 0 < len(_AUTH_SCHEME.sub("", value)) < MIN_SECRET_LENGTH]

    def secrets(self) -> Iterator[str]:
        """Yield each text that must not come back, whatever its length."""
        url = urlsplit(self.url)
        yield self._basic()
        yield from (self.access_token, *self.other_tokens)
        if self.oauth and self.oauth.client_secret:
            yield from (self.oauth.client_secret, *self.oauth.basic_credentials())
        yield from (self.key, *self.key.split(":"))  # an AWS key has two or three parts
        yield self._password() or unquote(url.username or "")  # a user with no password is a token
        for name, value in self._secret_values():
            token = _AUTH_SCHEME.sub("", value)
            yield token if len(token) >= MIN_SECRET_LENGTH else value
            yield value.rpartition(" ")[2]
            if name.lower() == "cookie":
                yield from (cookie.partition("=")[2] for cookie in value.split(";"))
        if PATH not in self.plain:
            yield from filter(_KEY_IN_PATH.fullmatch, map(unquote, url.path.split("/")))

    def _named_values(self) -> list[tuple[str, str]]:
        return [*self.headers.items(), *parse_qsl(urlsplit(self.url).query)]

    def _secret_values(self) -> list[tuple[str, str]]:
        return [(name, value) for name, value in self._named_values() if name.lower() not in self.plain]

    def _password(self) -> str:
        return unquote(urlsplit(self.url).password or "")

    def _basic(self) -> str:
        user = urlsplit(self.url).username
        return "" if user is None else base64.b64encode(f"{unquote(user)}:{self._password()}".encode()).decode()


class Scrubber:
    """Replaces a connection's secrets in what its service sent. Some services echo them, above all in errors."""

    def __init__(self, credentials: Credentials) -> None:
        secrets = (secret for secret in credentials.secrets() if len(secret) >= MIN_SECRET_LENGTH)
        self._spellings = sorted({form for secret in secrets for form in _spellings(secret)}, key=len, reverse=True)

    def text(self, text: str) -> str:
        for spelling in self._spellings:
            text = text.replace(spelling, MASK)
        return text

    def value(self, value: Any) -> Any:
        """Return a copy of a JSON value without the secrets, in keys and numbers too."""
        if isinstance(value, dict):
            return {self.text(key): self.value(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [self.value(inner) for inner in value]
        return self.text(value) if isinstance(value, str) else MASK if self._holds_secret(str(value)) else value

    def document(self, text: str) -> str:
        """Return a reply's text without the secrets. JSON stays valid, and its escapes cannot hide one."""
        if not (self._holds_secret(text) or (self._spellings and ("\\u" in text or "\\/" in text))):
            return text
        try:
            value = json.loads(text.removeprefix("\ufeff"))
            if self._holds_secret(json.dumps(value, ensure_ascii=False)):
                return jsonvalues.clean_text(json.dumps(self.value(value), ensure_ascii=False))
        except (ValueError, RecursionError):
            pass
        return self.text(text)

    def _holds_secret(self, text: str) -> bool:
        return any(spelling in text for spelling in self._spellings)


def _spellings(secret: str) -> list[str]:
    """Return the forms in which a reply may hold a secret: as it is, and escaped for JSON, HTML or a URL."""
    in_json = [json.dumps(secret, ensure_ascii=is_ascii)[1:-1] for is_ascii in (True, False)]
    in_url = [quote(secret, safe=""), quote(secret), quote_plus(secret), quote_plus(secret, safe="/?:@!$'()*,")]
    return [secret, html.escape(secret), *in_json, *in_url]
