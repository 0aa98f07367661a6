"""A real mail server, which keeps what it is sent."""

import email
import email.policy
from functools import cache
from urllib.parse import quote

import httpx

from tests import services

USER, PASSWORD = "desk@shop.example", "correct-horse/battery@1"
REFUSED_DOMAIN = "nowhere.invalid"
"""The server refuses a recipient at this domain, as at any other whose last letter is a d."""

_SECURITY = {
    "smtp": "--smtp-auth-allow-insecure",
    "smtp+tls": "--smtp-require-starttls --smtp-tls-cert certificate.pem --smtp-tls-key key.pem",
    "smtp+ssl": "--smtp-require-tls --smtp-tls-cert certificate.pem --smtp-tls-key key.pem",
}


class Mailpit(services.Server):
    """It takes mail only after a login. Its `certificate` is self-signed, for `name`."""

    def __init__(self, scheme="smtp+tls", name="IP:127.0.0.1"):
        self.program, self.scheme = services.program("mailpit"), scheme
        super().__init__()
        self.certificate = services.self_signed(self.folder, name)
        self.api = httpx.Client(base_url=f"http://127.0.0.1:{services.free_port()}/api/v1", trust_env=False)
        (self.folder / "users").write_text(f"{USER}:{PASSWORD}\n")

    def command(self):
        listen = f"--smtp 127.0.0.1:{self.port} --listen 127.0.0.1:{self.api.base_url.port}"
        quiet = "--disable-version-check --smtp-disable-rdns --database mail.db --smtp-auth-file users"
        recipients = ["--smtp-allowed-recipients", "[^d]$"]  # its patterns have no "not"
        return [self.program, *f"{listen} {quiet} {_SECURITY[self.scheme]}".split(), *recipients]

    def is_ready(self):
        return services.is_listening(self.port) and services.is_listening(self.api.base_url.port)

    def url(self, *, host="127.0.0.1", password=PASSWORD, with_ca=True):
        """The URL of a connection to it, with the login."""
        query = f"?ca={self.certificate}" if with_ca and self.scheme != "smtp" else ""
        return f"{self.scheme}://{quote(USER, safe='')}:{quote(password, safe='')}@{host}:{self.port}{query}"

    def sources(self):
        """The bytes of each mail that has arrived, oldest first. Mailpit adds a `Bcc` for each hidden recipient."""
        listed = self.api.get("/messages", params={"limit": 500}).raise_for_status().json()["messages"]
        return [self.api.get(f"/message/{each['ID']}/raw").content for each in reversed(listed)]

    def mails(self):
        """Each mail that has arrived, oldest first, as an `email.message.EmailMessage`."""
        return [email.message_from_bytes(source, policy=email.policy.default) for source in self.sources()]

    def latest(self):
        """The newest mail as Mailpit's own parser reads it: `From`, `To`, `Cc`, `Subject`, `Text`, `Attachments`."""
        return self.api.get("/message/latest").raise_for_status().json()

    def empty(self):
        self.api.delete("/messages").raise_for_status()
        return self


@cache
def shared():
    """The one that this process's tests share. It requires STARTTLS. Call its `empty` first."""
    return Mailpit().start()
