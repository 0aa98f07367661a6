"""The OpenID Connect provider: signing in there, and checking the tokens that it signs."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import jwt
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.django_client import OAuth
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from joserfc.errors import JoseError
from requests import HTTPError, JSONDecodeError, RequestException

from qadra.core import provisioning
from qadra.core.errors import QadraError, Unauthenticated

log = logging.getLogger(__name__)

# In seconds.
TIMEOUT = 5
CLOCK_SKEW = 30
KEYS_TTL = 300
MIN_FETCH_INTERVAL = 5.0
"""The least time between fetches, so that made-up key ids cannot become a flood of requests to the provider."""

# No HMAC, whose key would be one that the provider publishes.
ALGORITHMS = [f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)] + ["EdDSA"]


class ProviderUnavailable(QadraError):
    code = "provider_unavailable"
    status = 503


def begin(request: HttpRequest, callback: str) -> HttpResponse:
    with _provider_client() as client:
        return client.authorize_redirect(request, callback)


def finish(request: HttpRequest) -> dict[str, Any]:
    """Return the claims of the user who came back from the provider. Some providers keep part out of the ID token."""
    with _provider_client() as client:
        # Given any options, older releases of Authlib leave out their own check of the issuer.
        wanted = {"iss": settings.QADRA_OIDC_ISSUER, "aud": settings.QADRA_OIDC_CLIENT_ID}
        expected = {claim: {"essential": True, "values": [value]} for claim, value in wanted.items()}
        token = client.authorize_access_token(request, claims_options=expected)
        if not (signed := token.get("userinfo")):
            raise Unauthenticated("the provider sent no ID token; QADRA_OIDC_SCOPES must include openid")
        return {**_userinfo(client, token), **signed}


def _userinfo(client: Any, token: dict[str, Any]) -> dict[str, Any]:
    """Return the userinfo endpoint's claims. If it gives none, the ID token must have all that decide the roles."""
    if not client.server_metadata.get("userinfo_endpoint"):
        return {}
    try:
        if (more := client.userinfo(token=token)).get("sub") == token["userinfo"]["sub"]:
            return more
        fault = "gave an answer that cannot be used (another subject)"  # newer releases of Authlib raise instead
    except RequestException as error:
        fault = _fault(error)
    except (AuthlibBaseError, JoseError) as error:
        fault = f"gave an answer that cannot be used ({error.error})"
    log.warning("the identity provider's userinfo endpoint %s", fault)
    provisioning.require_no_overage(token["userinfo"])
    if missing := provisioning.missing_claims(token["userinfo"]):
        raise ProviderUnavailable(
            f'the identity provider\'s userinfo endpoint {fault}, and the ID token lacks the claim "{missing[0]}", so '
            "your roles are unknown. Nothing was changed. If this lasts, ask the system administrator to have the "
            "provider put that claim in the ID token"
        )
    return {}


def _fault(error: RequestException) -> str:
    if isinstance(error, HTTPError):
        return f"answered {error.response.status_code}"
    return "gave an answer that cannot be read" if isinstance(error, JSONDecodeError) else "cannot be reached"


def verify(token: str) -> dict[str, Any]:
    """Verify a bearer JWT, and return its claims."""
    try:
        for key in _keys(settings.QADRA_OIDC_ISSUER).named(jwt.get_unverified_header(token).get("kid")):
            with suppress(jwt.InvalidSignatureError, jwt.InvalidKeyError, TypeError):  # the last two: another key type
                return jwt.decode(
                    token,
                    key.key,
                    algorithms=ALGORITHMS,
                    issuer=settings.QADRA_OIDC_ISSUER,
                    audience=settings.QADRA_OIDC_AUDIENCES,
                    leeway=CLOCK_SKEW,
                    options={"require": ["exp", "sub"]},
                )
    except jwt.PyJWTError as error:
        raise Unauthenticated(f"the bearer token is refused: {str(error)[:200]}") from None
    raise Unauthenticated("the bearer token is not signed by a key of the provider")


class _Keys:
    """The provider's signing keys. Those last fetched stay in use while it cannot be reached."""

    def __init__(self) -> None:
        self._known: list[jwt.PyJWK] = []
        self._last_fetch = -float("inf")
        self._fetching = threading.Lock()

    def named(self, key_id: str | None) -> list[jwt.PyJWK]:
        is_known = bool(self._matching(key_id))
        if self._fetching.acquire(blocking=not is_known):
            try:
                if time.monotonic() - self._last_fetch > (KEYS_TTL if is_known else MIN_FETCH_INTERVAL):
                    self._fetch()
            finally:
                self._fetching.release()
        if not self._known:
            raise ProviderUnavailable("the identity provider's keys cannot be fetched; the log has the cause")
        return self._matching(key_id)

    def _matching(self, key_id: str | None) -> list[jwt.PyJWK]:
        return [key for key in self._known if key_id in (None, key.key_id) and key.public_key_use != "enc"]

    def _fetch(self) -> None:
        try:
            with _provider_client() as client:
                self._known = jwt.PyJWKSet.from_dict(client.fetch_jwk_set(force=True)).keys
        except (QadraError, jwt.PyJWTError) as error:
            log.warning("cannot fetch the identity provider's keys: %s", error)
        self._last_fetch = time.monotonic()


@cache
def _keys(issuer: str) -> _Keys:
    return _Keys()


@contextmanager
def _provider_client() -> Iterator[Any]:
    client = _client(issuer := settings.QADRA_OIDC_ISSUER)
    try:
        if (named := client.load_server_metadata().get("issuer")) != issuer:
            raise ProviderUnavailable(f"QADRA_OIDC_ISSUER must be spelt as the provider spells it: {named}")
        yield client
    except RequestException as error:
        log.warning("the identity provider %s: %s", _fault(error), error)
        raise ProviderUnavailable(f"the identity provider {_fault(error)}; try again soon") from None
    except (AuthlibBaseError, JoseError) as error:
        # Only the code: anyone can put a description in a link to the callback.
        code = error.error if str(error.error).isidentifier() and len(str(error.error)) < 40 else "error"
        raise Unauthenticated(f"signing on did not finish ({code}); try again") from None


@cache
def _client(issuer: str) -> Any:
    options = {"scope": " ".join(settings.QADRA_OIDC_SCOPES), "code_challenge_method": "S256"}
    return OAuth().register(
        "provider",
        client_id=settings.QADRA_OIDC_CLIENT_ID,
        client_secret=settings.QADRA_OIDC_CLIENT_SECRET or None,
        server_metadata_url=f"{issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={**options, "default_timeout": TIMEOUT},
    )
