"""What went wrong with a call to a model, in words that say what to do."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic_ai import exceptions
from pydantic_ai.messages import ModelResponse

from qadra.connections import Credentials, Scrubber, addresses, http
from qadra.core.errors import QadraError
from qadra.core.jsonvalues import TooLarge
from qadra.llm.attempts import ModelBusy, ModelUnavailable
from qadra.llm.resolution import ResolvedModel

MAX_CAUSE_CHARACTERS = 500

_LATER = "try again later"
_ADVICE: dict[type[Exception], str] = {
    exceptions.ModelQuotaExceededError: "its account is out of credit or quota, so ask an admin",
    exceptions.ModelAuthenticationError: "an admin should check its key",
    exceptions.ModelNotFoundError: "an admin should check the model's name and its URL",
    exceptions.ModelContextWindowExceededError: "send less text, or use a model with a larger context",
    exceptions.ModelRateLimitError: _LATER,
    exceptions.ModelUnavailableError: _LATER,
    exceptions.ModelServerError: _LATER,
}
_ADVICE_BY_STATUS = {
    401: exceptions.ModelAuthenticationError,
    403: exceptions.ModelAuthenticationError,
    404: exceptions.ModelNotFoundError,
}


class Rejected(QadraError):
    """A server, or its client, would not take a request as it was. The request may pass with fewer options."""


@contextmanager
def translated(resolved: ResolvedModel, client: Any) -> Iterator[None]:
    """Turn whatever an SDK raises into an error that names the model and the cause, and holds no key."""
    try:
        yield
    except Exception as error:
        own = next((link for link in _causes(error) if isinstance(link, QadraError)), None)
        if isinstance(own, TooLarge):
            raise own from None
        raise _translate(resolved, own or error, _scrubber(resolved, client)) from None


def of_ending(resolved: ResolvedModel, response: ModelResponse, *, says_done: bool) -> QadraError | None:
    """Return why a reply that raised no error is not whole, or None if it is."""
    details, model = response.provider_details or {}, f"the model {resolved.name}"
    reason = details.get("finish_reason") or details.get("block_reason")
    if response.finish_reason == "content_filter":
        if refusal := details.get("refusal") or reason == "refusal":
            why = f": {refusal[:MAX_CAUSE_CHARACTERS]}" if isinstance(refusal, str) else ""
            return QadraError(f"{model} refused the request{why}", code="reply_refused")
        return QadraError(
            f"a content filter stopped the reply of {model} ({reason or 'content_filter'}); reword the request",
            code="reply_filtered",
        )
    if response.finish_reason == "length":
        return QadraError(
            f"the reply of {model} was cut at its token limit, which its reasoning counts against too; "
            "raise max_tokens, or ask for less",
            code="reply_cut",
        )
    if response.finish_reason == "error":
        return ModelUnavailable(f"{model} failed while it replied ({reason}); {_LATER}", code="reply_incomplete")
    if response.state != "complete" or not (reason or says_done):
        return ModelUnavailable(
            f"the stream of {model} ended before its reply was complete; {_LATER}", code="reply_incomplete"
        )
    return None


def _translate(resolved: ResolvedModel, error: BaseException, scrubber: Scrubber) -> QadraError:
    model = f"the model {resolved.name}"
    if isinstance(error, exceptions.ModelHTTPError):
        return _of_status(model, error, _short(scrubber.text(_words(error.body))))
    if isinstance(error, http.PrivateAddress):
        return ModelUnavailable(f"{model} is refused: {addresses.only_for_the_administrator(error.host)}")
    for link in _causes(error):
        if (status := getattr(link, "status_code", None)) in range(300, 400):
            return ModelUnavailable(
                f"{model} answered {status}, a redirect; an admin should give it the URL that this leads to"
            )
    cause = _short(scrubber.text(_words(getattr(error, "body", None)) or str(error) or type(error).__name__))
    if isinstance(error, exceptions.ModelEmptyResponseError):
        return ModelUnavailable(
            f"the stream of {model} ended with no reply in it; an admin should check its URL", code="reply_incomplete"
        )
    if isinstance(error, exceptions.ModelConnectionError | http.ConnectFailed | http.NoReply):
        return ModelUnavailable(f"the connection to {model} failed: {cause}; {_LATER}, or have an admin check its URL")
    if isinstance(error, exceptions.ModelRequestRejectedError | exceptions.UserError | ValueError):
        return Rejected(f"the call to {model} failed: {cause}")
    return ModelUnavailable(f"the call to {model} failed: {cause}")


def _of_status(model: str, error: exceptions.ModelHTTPError, cause: str) -> QadraError:
    status, seconds = error.status_code, error.retry_after and min(error.retry_after, http.MAX_RETRY_SECONDS)
    known = (
        text
        for category, text in _ADVICE.items()
        if isinstance(error, category) or _ADVICE_BY_STATUS.get(status) is category
    )
    advice = f"try again in {math.ceil(seconds):,} s" if seconds else next(known, "")
    message = f"{model} answered {status}" + (f": {cause}" if cause else "") + (f"; {advice}" if advice else "")
    details = {"status": status, "body": cause}
    if not isinstance(error, exceptions.ModelQuotaExceededError) and (status in (429, 529) or seconds):
        retry_at = datetime.now(UTC) + timedelta(seconds=seconds) if seconds else None
        return ModelBusy(message, details=details, retry_at=retry_at)
    return (Rejected if status in (400, 413, 422, 501) else ModelUnavailable)(message, details=details)


def _words(body: Any) -> str:
    """Return the sentence in an error's body. Each provider nests it in its own way, and a gateway may send a page."""
    if isinstance(body, list):
        return "; ".join(filter(None, map(_words, body[:5])))
    if isinstance(body, dict):
        inner = (_words(body.get(key)) for key in ("message", "Message", "error", "Error", "detail", "msg", "code"))
        return next(filter(None, inner), "")
    if not isinstance(body, str) or body.lstrip().startswith("<"):
        return ""
    try:
        return _words(json.loads(body)) if body.lstrip().startswith(("{", "[")) else body
    except (ValueError, RecursionError):
        return body


def _short(text: str) -> str:
    return " ".join(text[:MAX_CAUSE_CHARACTERS].split()).removesuffix(".")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _scrubber(resolved: ResolvedModel, client: Any) -> Scrubber:
    """Return the scrubber of a model's credentials, which a gateway may quote when it refuses them."""
    if resolved.endpoint:
        return Scrubber(resolved.endpoint.credentials)
    client = getattr(client, "_api_client", client)  # Google's keeps its key there
    keys = {name: key for name in ("api_key", "auth_token") if (key := getattr(client, name, None))}
    return Scrubber(Credentials(url=str(getattr(client, "base_url", "")), headers=keys))
