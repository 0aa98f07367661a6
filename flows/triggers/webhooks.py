"""`POST /hooks/:id`, where other systems start flows. A caller who lacks the secret causes no write."""

import logging
from typing import Any
from uuid import UUID

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt

from flows.services import attachments
from flows.triggers import bodies, firing, replies, signatures
from flows.triggers.bodies import MAX_BYTES
from flows.triggers.models import FiringOutcome, Trigger
from flows.triggers.schemas import WebhookReceipt
from qadra.core import db, encryption, jsonvalues
from qadra.core.actors import Actor
from qadra.core.errors import Conflict, Invalid, QadraError
from qadra.web.api.errors import envelope

log = logging.getLogger(__name__)

_CREDENTIALS = ("authorization", "proxy-authorization", "cookie", "svix-signature")


@csrf_exempt
def receive(request: HttpRequest, id: UUID) -> HttpResponse:
    if request.method != "POST":
        refusal = envelope(405, "method_not_allowed", "call a webhook with POST")
        refusal["Allow"] = "POST"
        return refusal
    limit = settings.QADRA_MAX_UPLOAD_BYTES if request.content_type == bodies.MULTIPART else MAX_BYTES
    if len(content := request.read(limit + 1)) > limit:
        return envelope(413, "too_large", f"the request's body is larger than {limit:,} bytes")
    try:
        return _answer(request, _webhook(id), content)
    except encryption.UnreadableSecret as error:  # the caller is unknown, and can do nothing but try again
        log.error("a call to the webhook %s was turned away: %s", id, error.message)
        message = "Qadra cannot read this webhook's secret, since its own secret key has changed; try again later"
        refusal = envelope(error.status, error.code, message)
        refusal["Retry-After"] = "60"
        return refusal
    except QadraError as error:
        return envelope(error.status, error.code, error.message, error.details)


def _answer(request: HttpRequest, trigger: Trigger, content: bytes) -> HttpResponse:
    scheme = signatures.authenticate(trigger, request.headers, content)
    body = bodies.parse(request, content)
    is_slack = trigger.auth == "slack"
    if is_slack and isinstance(body.value, dict) and body.value.get("type") == "url_verification":
        return JsonResponse({"challenge": body.value.get("challenge")})
    receipt = _deliver(request, trigger, body, scheme.delivery_id(request.headers, content, body.value))
    is_started = receipt.outcome == FiringOutcome.STARTED
    is_pending = is_started and (bool(trigger.reply_seconds) or not receipt.is_redelivery)
    response: HttpResponse = JsonResponse(receipt.as_json(), status=202 if is_pending else 200)
    if is_slack and body.fields is not None:
        response = HttpResponse()  # Slack shows the reply to a command to whoever typed it, and wants 200
    if is_started and receipt.execution_id:
        response[replies.EXECUTION_HEADER] = str(receipt.execution_id)
        if trigger.reply_seconds:
            return replies.with_output(request, trigger, receipt.execution_id, otherwise=response)
    return response


def _deliver(request: HttpRequest, trigger: Trigger, body: bodies.Body, delivery_id: str) -> WebhookReceipt:
    # Files are stored before the lock is taken, since the storage may be across the network.
    with attachments.incoming(_owner_of_files(trigger)) as files:
        names = _names(request, trigger) | body.names(files)
        input = {"body": names["body"]} if isinstance(names["body"], str) else names["body"]
        with firing.locked(trigger.flow_id):
            trigger = _webhook(trigger.id)
            if not trigger.is_active:
                raise Conflict("this trigger is paused", code="paused")
            delivery = firing.Delivery(names=names, input=input, id=delivery_id, files=files)
            fired, is_redelivery = firing.fire(trigger, delivery)
    if fired.outcome == FiringOutcome.FAILED:
        raise Invalid(fired.message, code="not_started")
    return WebhookReceipt.model_validate(fired).model_copy(update={"is_redelivery": is_redelivery})


def _owner_of_files(trigger: Trigger) -> Actor:
    """Return the trigger's member. If they have left, the firing fails and says so, and the files are deleted."""
    return Actor.of(trigger.member) if trigger.member else Actor.system(trigger.flow.tenant)


def _names(request: HttpRequest, trigger: Trigger) -> dict[str, Any]:
    hidden = (*_CREDENTIALS, signatures.header_of(trigger).lower())
    headers = {name.lower(): value for name, value in request.headers.items() if name.lower() not in hidden}
    return jsonvalues.clean({"headers": headers, "query": request.GET.dict(), "query_all": dict(request.GET.lists())})


def _webhook(id: UUID) -> Trigger:
    found = Trigger.objects.filter(pk=id, kind="webhook")
    return db.one(found.select_related("flow__tenant", "member__user", "member__tenant"), "webhook")
