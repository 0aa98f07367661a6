"""A form takes effect once, however often a reload or a double click sends it.

Each copy of a form carries a random key. The reply to its first submission is kept for a few minutes, and given to
any repeat. That reply may show a secret, so it is encrypted under the form's key, which the server never stores.
"""

import base64
import hashlib
import json
from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Any

from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.cache import add_never_cache_headers

from qadra.core import db
from qadra.core.errors import Conflict
from qadra.web import pages
from qadra.web.models import Submission

KEY_FIELD = "submission_key"
REPLY_LIFETIME = timedelta(minutes=5)
RETENTION = timedelta(days=30)

View = Callable[..., HttpResponse]


class SecretPage(HttpResponse):
    """The page that shows a new secret. A Django message would put the secret in a cookie or the session."""

    def __init__(self, request: HttpRequest, template: str, context: dict[str, Any]) -> None:
        super().__init__(render_to_string(template, context, request))
        add_never_cache_headers(self)


def once(view: View) -> View:
    """Handle a POST in one transaction, and only once. A redirect or a `SecretPage` shows that it took effect."""

    @wraps(view)
    def serve(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if request.method != "POST":
            return view(request, *args, **kwargs)
        with db.writing():
            if not request.POST.get(KEY_FIELD):  # a script sends no key, and each of its requests counts
                return view(request, *args, **kwargs)
            digest, key = _identify(request)
            # The primary key makes a repeat wait here until the first submission has been committed.
            submission, is_first = Submission.objects.get_or_create(digest=digest)
            if not is_first:
                return _repeat(request, submission, key)
            response = view(request, *args, **kwargs)
            if isinstance(response, SecretPage | HttpResponseRedirect):
                _keep(submission, key, response)
            else:
                submission.delete()
            return response

    return serve


def forget_old() -> bool:
    """Erase the replies that have expired, and delete a batch of old submissions."""
    now = timezone.now()
    if (expired := Submission.objects.filter(created_at__lt=now - REPLY_LIFETIME).exclude(reply="")).exists():
        with db.one_write():
            expired.update(reply="")
    return db.delete_batch(Submission.objects.filter(created_at__lt=now - RETENTION))


def _identify(request: HttpRequest) -> tuple[str, bytes]:
    """Return a submission's digest and its reply's key. A form that is sent with other values is another submission."""
    uploads = [(name, _digest_of(file)) for name, files in sorted(request.FILES.lists()) for file in files]
    sent = json.dumps([request.user.pk, request.get_full_path(), sorted(request.POST.lists()), *uploads])
    hashed = hashlib.sha512(sent.encode()).digest()
    return hashed[:32].hex(), base64.urlsafe_b64encode(hashed[32:])


def _digest_of(upload: UploadedFile) -> str:
    digest = hashlib.sha256()
    for chunk in upload.chunks():
        digest.update(chunk)
    upload.seek(0)
    return digest.hexdigest()


def _keep(submission: Submission, key: bytes, response: HttpResponse) -> None:
    from cryptography.fernet import Fernet

    reply = {"status": response.status_code, "headers": dict(response.items()), "content": response.text}
    submission.reply = Fernet(key).encrypt(json.dumps(reply).encode()).decode()
    submission.save(update_fields=["reply"])


def _repeat(request: HttpRequest, submission: Submission, key: bytes) -> HttpResponse:
    from cryptography.fernet import Fernet

    if submission.reply and timezone.now() < submission.created_at + REPLY_LIFETIME:
        return HttpResponse(**json.loads(Fernet(key).decrypt(submission.reply)))
    message = (
        "you have sent this form already, so nothing more was done. If it made a secret, that cannot be shown again; "
        "to make another, open the form afresh"
    )
    return pages.error_page(request, Conflict(message))
