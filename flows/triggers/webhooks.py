"""`POST /hooks/:id`, where other systems start flows. A caller who lacks the secret causes no write."""

import hmac
import logging
from uuid import UUID

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt

from flows.triggers import firing
from flows.triggers.models import FiringOutcome, Trigger
from flows.triggers.schemas import WebhookReceipt
from qadra.core import db, encryption, jsonvalues
from qadra.core.errors import Conflict, Invalid, QadraError, Unauthenticated
from qadra.web.api.errors import envelope

log = logging.getLogger(__name__)

MAX_BYTES = 5 * 1024 * 1024

_DELIVERY_HEADERS = ("Idempotency-Key", "Webhook-Id", "X-GitHub-Delivery")
_CREDENTIALS = ("authorization", "proxy-authorization", "cookie")


def auth_header(trigger: Trigger) -> str:
    return trigger.header or ("X-Hub-Signature-256" if trigger.auth == "hmac" else "Authorization")


@csrf_exempt
def receive(request: HttpRequest, id: UUID) -> HttpResponse:
    if request.method != "POST":
        refusal = envelope(405, "method_not_allowed", "call a webhook with POST")
        refusal["Allow"] = "POST"
        return refusal
    if len(body := request.read(MAX_BYTES + 1)) > MAX_BYTES:
        return envelope(413, "too_large", f"the request's body is larger than {MAX_BYTES:,} bytes")
    try:
        receipt = _deliver(request, id, body)
    except encryption.UnreadableSecret as error:  # the caller is unknown, and can do nothing but try again
        log.error("a call to the webhook %s was turned away: %s", id, error.message)
        message = "Qadra cannot read this webhook's secret, since its own secret key has changed; try again later"
        refusal = envelope(error.status, error.code, message)
        refusal["Retry-After"] = "60"
        return refusal
    except QadraError as error:
        return envelope(error.status, error.code, error.message, error.details)
    is_new = receipt.outcome == FiringOutcome.STARTED and not receipt.is_redelivery
    return JsonResponse(receipt.as_json(), status=202 if is_new else 200)


def _deliver(request: HttpRequest, id: UUID, body: bytes) -> WebhookReceipt:
    trigger = _webhook(id)
    _authenticate(trigger, request, body)
    hidden = (*_CREDENTIALS, auth_header(trigger).lower())
    headers = {name.lower(): value for name, value in request.headers.items() if name.lower() not in hidden}
    names = jsonvalues.clean({"headers": headers, "query": request.GET.dict()})
    names["body"] = jsonvalues.loads(body) if body else {}
    delivery_id = next(filter(None, map(request.headers.get, _DELIVERY_HEADERS)), "")
    with firing.locked(trigger.flow_id):
        trigger = _webhook(id)
        if not trigger.is_active:
            raise Conflict("this trigger is paused", code="paused")
        fired, is_redelivery = firing.fire(trigger, names, delivery_id=delivery_id)
    if fired.outcome == FiringOutcome.FAILED:
        raise Invalid(fired.message, code="not_started")
    return WebhookReceipt.model_validate(fired).model_copy(update={"is_redelivery": is_redelivery})


def _webhook(id: UUID) -> Trigger:
    found = Trigger.objects.filter(pk=id, kind="webhook").select_related("flow", "member__user", "member__tenant")
    return db.one(found, "webhook")


def _authenticate(trigger: Trigger, request: HttpRequest, body: bytes) -> None:
    header, secret = auth_header(trigger), encryption.decrypt(trigger.secret, of="the webhook")
    received = request.headers.get(header, "").strip()
    if trigger.auth == "hmac":
        expected, what = hmac.new(secret.encode(), body, "sha256").hexdigest(), "the body's HMAC-SHA256, in hexadecimal"
        received = received.lower().removeprefix("sha256=")
    else:
        expected, what = secret, "the webhook's secret"
        received = received[7:].lstrip() if received.lower().startswith("bearer ") else received
    if not hmac.compare_digest(received.encode(errors="replace"), expected.encode()):
        raise Unauthenticated(f"the header {header} must hold {what}")
