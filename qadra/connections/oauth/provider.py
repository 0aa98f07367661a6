"""The requests to an OAuth provider, and the ways in which real providers' replies differ."""

import asyncio
import json
import math
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import parse_qsl

from authlib.oauth2.rfc6749.parameters import prepare_grant_uri, prepare_token_request
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from yarl import URL

from qadra.connections import addresses, http
from qadra.connections.oauth.errors import NotConnected, OAuthError, ProviderUnavailable
from qadra.connections.oauth.tokens import Tokens
from qadra.connections.secrets import Credentials, OAuthClient, Scrubber
from qadra.core import eventloop, jsonvalues
from qadra.core.errors import Invalid

MAX_BYTES = 1_000_000
RENEW_EARLY_SECONDS, RENEW_EARLY_SHARE = 60, 0.25
"""A token is renewed this long before it expires, but no earlier than with this share of its life left."""

_BASIC, _POST, _RAW_BASIC, _PUBLIC = "client_secret_basic", "client_secret_post", "unencoded_basic", "none"
_OF_THE_FORM = ("audience", "resource")
"""The parameters of a token URL that are sent in the form, where providers look for them."""
_DEAD_GRANT = ("invalid_grant", "bad_refresh_token", "invalid_refresh_token", "token_revoked")
"""The standard's error code, and those of providers that have their own."""
_NOT_ABOUT_THE_CLIENT = (*_DEAD_GRANT, "invalid_scope", "invalid_target", "unsupported_grant_type")


def authorization_url(client: OAuthClient, *, redirect_uri: str, state: str, verifier: str) -> str:
    """Return the provider's page at which a person grants access."""
    challenge = {"code_challenge": create_s256_code_challenge(verifier), "code_challenge_method": "S256"}
    _checked_url(client.authorize_url, "authorize")
    return prepare_grant_uri(
        client.authorize_url, client.client_id, "code", redirect_uri, client.scope, state, **challenge
    )


@dataclass(frozen=True)
class TokenEndpoint:
    """A connection's token URL. Its methods block, and raise an `OAuthError` that holds no secret."""

    name: str
    credentials: Credentials
    deadline: float
    """The time, by `time.monotonic`, after which nothing is sent or awaited."""

    def redeem(self, binding: str, *, code: str, redirect_uri: str, verifier: str) -> Tokens:
        grant = {"code": code, "redirect_uri": redirect_uri, "code_verifier": verifier}
        return self._ask(Tokens(binding=binding), "authorization_code", grant)

    def renew(self, old: Tokens) -> Tokens:
        if self._client.authorize_url:
            return self._ask(old, "refresh_token", {"refresh_token": old.refresh})
        return self._ask(old, "client_credentials", {"scope": self._client.scope})

    @property
    def _client(self) -> OAuthClient:
        assert self.credentials.oauth
        return self.credentials.oauth

    def _ask(self, old: Tokens, grant_type: str, grant: dict[str, str]) -> Tokens:
        """Ask for tokens. Nothing says how a provider wants its clients to authenticate, so each way is tried."""
        hidden = frozenset([*old.secrets(), grant.get("code", ""), grant.get("code_verifier", "")])
        scrubber, refusals = Scrubber(replace(self.credentials, other_tokens=hidden)), []
        for method in sorted(self._methods(), key=lambda method: method != old.method):
            asked_at = time.time()
            reply = eventloop.submit(self._post(method, grant_type, grant)).result()
            fields = _fields(reply)
            if reply.status < 300 and fields.get("access_token"):
                return self._tokens(fields, old, method, asked_at)
            code, said = _error_code(fields), _describe(reply.status, fields, scrubber)
            if reply.status in (408, 429) or reply.status >= 500:
                raise ProviderUnavailable(self._failure(f"the provider answered {said}"), retry_at=reply.retry_at())
            if 300 <= reply.status < 400:
                raise OAuthError(self._failure("its token URL redirects, which is not followed; give the final URL"))
            if code in _DEAD_GRANT and grant_type == "refresh_token":
                raise NotConnected.any_more(self.name, f"the provider answered {said}")
            if code in _NOT_ABOUT_THE_CLIENT or (reply.status < 300 and not code):
                refusals = [(code, said)]
                break
            refusals.append((code, said))
        # A provider's answer to a way that it does not take says less than its answer to a wrong secret.
        said = next((said for code, said in refusals if code == "invalid_client"), refusals[-1][1])
        advice = "check its OAuth settings" + ", or connect it again" * (grant_type == "refresh_token")
        raise OAuthError(self._failure(f"the provider answered {said}; {advice}"))

    def _methods(self) -> list[str]:
        if not self._client.client_secret:
            return [_PUBLIC]
        encoded, raw = self._client.basic_credentials()
        return [_BASIC, _POST] if encoded == raw else [_BASIC, _POST, _RAW_BASIC]

    async def _post(self, method: str, grant_type: str, grant: dict[str, str]) -> http.Reply:
        client, url = self._client, _checked_url(self._client.token_url, "token")
        form: dict[str, Any] = {name: url.query.getall(name, []) for name in _OF_THE_FORM} | grant
        headers = {"Accept": "application/json", "Content-Type": "application/x-www-form-urlencoded"}
        if method in (_BASIC, _RAW_BASIC):
            headers["Authorization"] = f"Basic {client.basic_credentials()[method == _RAW_BASIC]}"
        else:
            form |= {"client_id": client.client_id, "client_secret": client.client_secret}
        body = prepare_token_request(grant_type, **form).encode()
        pool = http.client_for(url, is_trusted=self.credentials.is_trusted)
        try:
            if (seconds := self.deadline - time.monotonic()) <= 0:
                raise TimeoutError
            async with asyncio.timeout(seconds):
                url = url.with_user(None).without_query_params(*_OF_THE_FORM)
                return await pool.exchange("POST", url, headers, body, MAX_BYTES)
        except TimeoutError:
            raise ProviderUnavailable(self._failure(f"{url.host_port_subcomponent} did not answer in time")) from None
        except (http.ConnectFailed, http.NoReply) as error:
            raise ProviderUnavailable(self._failure(error.message)) from None
        except http.PrivateAddress as error:
            raise OAuthError(self._failure(addresses.only_for_the_administrator(error.host))) from None
        except jsonvalues.TooLarge as error:
            raise OAuthError(self._failure(error.message)) from None

    def _tokens(self, fields: dict[str, Any], old: Tokens, method: str, asked_at: float) -> Tokens:
        """Read a reply. With no lifetime, a token is used until it is refused; with no refresh token, the old stays."""
        access, refresh = fields["access_token"], fields.get("refresh_token") or old.refresh
        if not all(isinstance(token, str) and token.isascii() and token.isprintable() for token in (access, refresh)):
            raise OAuthError(self._failure("what the provider gave is not one line of ASCII text"))
        tokens = Tokens(binding=old.binding, access=access, refresh=refresh, previous=old.access, method=method)
        with suppress(KeyError, TypeError, ValueError, OverflowError):
            if 0 < (seconds := float(fields["expires_in"])) < math.inf:
                early = min(RENEW_EARLY_SECONDS, seconds * RENEW_EARLY_SHARE)
                return replace(tokens, expires_at=asked_at + seconds, renew_at=asked_at + seconds - early)
        return tokens

    def _failure(self, cause: str) -> str:
        return f'the connection "{self.name}" got no OAuth token: {cause}'


def _checked_url(text: str, which: str) -> URL:
    with suppress(ValueError):
        if (url := URL(text)).scheme in ("http", "https") and url.host:
            return url
    raise Invalid(f"the OAuth {which} URL must start with http:// or https://, and name a host")


def _fields(reply: http.Reply) -> dict[str, Any]:
    """Return a reply's fields. It is JSON or a form, whatever its Content-Type says."""
    text = reply.body.decode("utf-8-sig", errors="replace")
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError):
        return dict(parse_qsl(text.strip()))
    return fields if isinstance(fields, dict) else {}


def _error_code(fields: dict[str, Any]) -> str:
    code = fields.get("error") or fields.get("status")
    return code.lower() if isinstance(code, str) else ""


def _describe(status: int, fields: dict[str, Any], scrubber: Scrubber) -> str:
    """Say what a refusal held. Only its error fields are quoted, as any other may be a token."""
    parts = (fields.get("error"), fields.get("error_description") or fields.get("message"))
    said = ": ".join(" ".join(scrubber.text(part).split()) for part in parts if part and isinstance(part, str))
    if said:
        return f"{status} ({jsonvalues.clean_text(said[:300])})"
    return f"{status} with no access_token" if status < 300 else str(status)
