"""The ways in which a webhook's sender proves who it is, and the id by which each one's redeliveries are known."""

import base64
import hashlib
import hmac
import re
import secrets
import time
from collections.abc import Iterable, Mapping
from typing import Any

from flows.triggers.models import Trigger
from qadra.core import encryption
from qadra.core.errors import Invalid, Unauthenticated

TOLERANCE_SECONDS = 300
"""How far a signed time may be from ours. Stripe, Slack and Standard Webhooks all advise five minutes."""

Headers = Mapping[str, str]


class Scheme:
    label: str
    header: str
    is_providers = True
    """Whether a provider has defined it, and so has fixed its header."""
    makes_secrets = False
    """Whether Qadra can make a secret for it. If not, the sender issues one."""
    id_headers: tuple[str, ...] = ("Idempotency-Key", "Webhook-Id", "X-GitHub-Delivery")
    id_field: str | None = None
    """The body's key for a delivery's id, if the sender puts it there."""

    def verify(self, secret: str, header: str, headers: Headers, content: bytes) -> None:
        """Raise `Unauthenticated` unless the call proves, in `header`, that its sender has the secret."""
        raise NotImplementedError

    def new_secret(self) -> str | None:
        return secrets.token_urlsafe(32) if self.makes_secrets else None

    def check_secret(self, secret: str) -> None:
        """Raise `Invalid` for a secret that cannot be one of this scheme's."""

    def delivery_id(self, headers: Headers, content: bytes, body: Any) -> str:
        if self.id_field is None:
            return next(filter(None, map(headers.get, self.id_headers)), "")
        own = body.get(self.id_field) if isinstance(body, dict) else None
        return own if own and isinstance(own, str) else hashlib.sha256(content).hexdigest()


class PlainSecret(Scheme):
    label, header = "The secret", "Authorization"
    is_providers, makes_secrets = False, True

    def verify(self, secret: str, header: str, headers: Headers, content: bytes) -> None:
        received = headers.get(header, "").strip()
        received = received[7:].lstrip() if received.lower().startswith("bearer ") else received
        _require_match([received], secret, header, "the webhook's secret")


class BodyHmac(Scheme):
    label, header = "An HMAC signature", "X-Hub-Signature-256"
    is_providers, makes_secrets = False, True

    def verify(self, secret: str, header: str, headers: Headers, content: bytes) -> None:
        received = headers.get(header, "").strip().lower().removeprefix("sha256=")
        _require_match([received], _mac(secret, content).hex(), header, "the body's HMAC-SHA256, in hexadecimal")


class Stripe(Scheme):
    """The header is `t=TIME,v1=HEX`, with a `v1` for each secret while one is being replaced."""

    label, header = "Stripe", "Stripe-Signature"
    id_field = "id"

    def verify(self, secret: str, header: str, headers: Headers, content: bytes) -> None:
        pairs = [item.strip().partition("=")[::2] for item in headers.get(header, "").split(",")]
        signed_at = next((value for name, value in pairs if name == "t"), "")
        expected = _mac(secret, f"{signed_at}.".encode() + content).hex()
        _require_match((value for name, value in pairs if name == "v1"), expected, header, "Stripe's signature")
        _require_recent(signed_at)


class Slack(Scheme):
    """A command or an interaction has no `event_id`. Its body, which holds a `trigger_id`, is its id."""

    label, header = "Slack", "X-Slack-Signature"
    id_field = "event_id"

    def verify(self, secret: str, header: str, headers: Headers, content: bytes) -> None:
        signed_at = headers.get("X-Slack-Request-Timestamp", "")
        expected = "v0=" + _mac(secret, f"v0:{signed_at}:".encode() + content).hex()
        _require_match([headers.get(header, "").strip()], expected, header, "Slack's signature")
        _require_recent(signed_at)


class Shopify(Scheme):
    label, header = "Shopify", "X-Shopify-Hmac-Sha256"
    id_headers = ("X-Shopify-Webhook-Id", "X-Shopify-Event-Id")

    def verify(self, secret: str, header: str, headers: Headers, content: bytes) -> None:
        expected = base64.b64encode(_mac(secret, content)).decode()
        _require_match([headers.get(header, "").strip()], expected, header, "the body's HMAC-SHA256, in base64")


class StandardWebhooks(Scheme):
    """Svix, which sends for many services, has the same scheme under headers that start with `svix-`."""

    label, header = "Standard Webhooks", "Webhook-Signature"
    makes_secrets = True

    def verify(self, secret: str, header: str, headers: Headers, content: bytes) -> None:
        from standardwebhooks import Webhook, WebhookVerificationError

        try:
            Webhook(secret).verify(content, self._signed(headers), json_parse=False)
        except WebhookVerificationError as error:
            names = "Webhook-Id, Webhook-Timestamp and Webhook-Signature"
            raise Unauthenticated(f"the headers {names} must sign the body: {str(error).lower()}") from None

    def new_secret(self) -> str:
        return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()

    def check_secret(self, secret: str) -> None:
        key = secret.removeprefix("whsec_").rstrip("=")
        if not re.fullmatch(r"[A-Za-z0-9+/]+", key) or len(key) % 4 == 1:
            message = 'give a secret of Standard Webhooks, which is "whsec_" and then base64'
            raise Invalid(message, details={"secret": message})

    def delivery_id(self, headers: Headers, content: bytes, body: Any) -> str:
        return self._signed(headers)["webhook-id"]

    def _signed(self, headers: Headers) -> dict[str, str]:
        prefix = "webhook" if self.header in headers else "svix"
        return {f"webhook-{name}": headers.get(f"{prefix}-{name}", "") for name in ("id", "timestamp", "signature")}


SCHEMES: dict[str, Scheme] = {
    "secret": PlainSecret(),
    "hmac": BodyHmac(),
    "stripe": Stripe(),
    "slack": Slack(),
    "shopify": Shopify(),
    "standard": StandardWebhooks(),
}


def header_of(trigger: Trigger) -> str:
    return trigger.header or SCHEMES[trigger.auth].header


def authenticate(trigger: Trigger, headers: Headers, content: bytes) -> Scheme:
    """Check a call against a webhook's secret, and return the webhook's scheme."""
    if not trigger.secret:
        raise Unauthenticated("this webhook has no secret yet; give it the one that the sender has issued")
    scheme = SCHEMES[trigger.auth]
    scheme.verify(encryption.decrypt(trigger.secret, of="the webhook"), header_of(trigger), headers, content)
    return scheme


def _mac(secret: str, content: bytes) -> bytes:
    return hmac.digest(secret.encode(), content, "sha256")


def _require_match(received: Iterable[str], expected: str, header: str, what: str) -> None:
    if not any(hmac.compare_digest(each.encode(errors="replace"), expected.encode()) for each in received):
        raise Unauthenticated(f"the header {header} must hold {what}")


def _require_recent(signed_at: str) -> None:
    if not re.fullmatch(r"[0-9]{1,12}", signed_at) or abs(time.time() - int(signed_at)) > TOLERANCE_SECONDS:
        raise Unauthenticated(f"the signature's time is more than {TOLERANCE_SECONDS} s from this server's")
