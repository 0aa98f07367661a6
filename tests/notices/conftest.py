from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller
from django.utils import timezone

from flows.notices import addressing, sending
from flows.notices.models import Delivery, Notice
from qadra.core import db, periodic
from tests import services


class Mailbox:
    """A real SMTP server's handler. `refusals` are replies to give first."""

    def __init__(self):
        self.messages, self.refusals = [], []

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self.refusals:
            return self.refusals.pop(0)
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    @property
    def recipients(self):
        return sorted(message["To"].partition("@")[0] for message in self.messages)


@pytest.fixture(autouse=True)
def public_url(settings):
    settings.QADRA_URL = "https://qadra.example"


@pytest.fixture
def mail(settings):
    server = Controller(mailbox := Mailbox(), hostname="127.0.0.1", port=services.free_port())
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", server.port
    settings.DEFAULT_FROM_EMAIL = "Qadra <qadra@example.com>"
    server.start()
    yield mailbox
    server.stop()


@pytest.fixture
def member(member):
    def with_address(name, *roles, **options):
        api = member(name, *roles, **options)
        api.user.email = f"{name}@example.com"
        api.user.save()
        return api

    return with_address


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr(sending, "RETRY_SECONDS", (0, 0))


def settled():
    """Wait until the worker has dealt with every notice, but for the digests whose time has not come."""

    def is_done():
        periodic.run_soon(addressing.address_new)
        is_addressed = not Notice.objects.filter(is_addressed=False).exists()
        unsent = Delivery.objects.filter(status="pending").exclude(digest__attempts=0, digest__due__gt=timezone.now())
        return is_addressed and not unsent.exists()

    services.eventually(is_done)


def window_passes():
    """Send the digests, as if their window were over."""
    settled()
    with db.writing():
        Delivery.objects.filter(digest__isnull=False, due__isnull=False).update(due=timezone.now())
    periodic.run_soon(sending.send_due)
    settled()


def add_hook(admin, service, name="chat", *, expect=201, **fields):
    return admin.post("/notices/hooks", {"name": name, "url": f"{service.url}/{name}", **fields}, expect=expect)


def deliveries(admin):
    return admin.get("/notices/deliveries")["results"]
