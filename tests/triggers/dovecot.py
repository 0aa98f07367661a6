"""A real Dovecot, which speaks IMAP over TLS and with STARTTLS. Any user name signs in with `PASSWORD`."""

import grp
import imaplib
import os
import pwd
import shutil
import ssl
from contextlib import contextmanager
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from functools import cache
from urllib.parse import quote
from uuid import uuid4

from tests import services

PASSWORD = "zebra-of-the-mailbox"

CONFIG = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/dovecot.log
protocols = imap
listen = 127.0.0.1
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
auth_mechanisms = plain
auth_failure_delay = 0
auth_username_chars =
mail_location = maildir:~/Maildir
mail_fsync = never
ssl_cert = <{folder}/certificate.pem
ssl_key = <{folder}/key.pem
passdb {{
  driver = static
  args = password={password} nodelay=y
}}
userdb {{
  driver = static
  args = uid={uid} gid={gid} home={folder}/homes/%u
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  service_count = 0
  inet_listener imap {{
    port = {starttls_port}
  }}
  inet_listener imaps {{
    port = {port}
  }}
}}
"""


class Dovecot(services.Server):
    def __init__(self):
        self.program = services.program("dovecot")
        super().__init__()
        self.starttls_port = services.free_port()
        self.certificate = services.self_signed(self.folder)
        self.owner = owner = pwd.getpwuid(os.getuid()) if os.getuid() else pwd.getpwnam("nobody")
        for path in (self.folder, self.folder / "key.pem"):
            shutil.chown(path, owner.pw_uid)
        ids = {"user": owner.pw_name, "uid": owner.pw_uid, "gid": owner.pw_gid, "group": grp.getgrgid(owner.pw_gid)[0]}
        (self.folder / "dovecot.conf").write_text(CONFIG.format(password=PASSWORD, **ids, **vars(self)))

    def command(self):
        # It refuses to keep mail as root, and needs its user's own group, which `Server.user` would not give it.
        ids = [f"--reuid={self.owner.pw_uid}", f"--regid={self.owner.pw_gid}", "--clear-groups"]
        as_owner = [] if os.getuid() else [services.program("setpriv"), *ids]
        return [*as_owner, self.program, "-F", "-c", self.folder / "dovecot.conf"]

    def account(self, user=None):
        """An account with no mail yet."""
        return Account(self, user or f"{uuid4().hex[:12]}@example.com")


class Account:
    def __init__(self, server, user):
        self.server, self.user = server, user

    def url(self, scheme="imaps", *, password=PASSWORD, host="127.0.0.1", ca=True):
        port = self.server.port if scheme == "imaps" else self.server.starttls_port
        query = f"?ca={self.server.certificate}" if ca else ""
        return f"{scheme}://{quote(self.user, safe='')}:{password}@{host}:{port}{query}"

    @contextmanager
    def session(self):
        tls = ssl.create_default_context(cafile=self.server.certificate)
        with imaplib.IMAP4_SSL("127.0.0.1", self.server.port, ssl_context=tls) as imap:
            imap.authenticate("PLAIN", lambda _: f"\0{self.user}\0{PASSWORD}")
            yield imap

    def deliver(self, *messages, folder="INBOX", arrived_at=None):
        """Put messages in a folder, which is made if need be. Each is an `EmailMessage` or its bytes."""
        with self.session() as imap:
            imap.create(folder)
            for message in messages:
                assert imap.append(folder, None, arrived_at, bytes(message))[0] == "OK"


def mail(subject="Hello", text="Where is my order?", *, attachments=(), **headers):
    """A message from a customer. `attachments` are pairs of a name and bytes, and `Reply_To` is `Reply-To`."""
    usual = {"From": "Carla Client <carla@example.org>", "To": "support@example.com", "Subject": subject}
    usual |= {"Date": formatdate(), "Message-ID": make_msgid(domain="example.org")}
    message = EmailMessage()
    for name, value in (usual | {name.replace("_", "-"): value for name, value in headers.items()}).items():
        message[name] = value
    message.set_content(text)
    for name, content in attachments:
        message.add_attachment(content, "application", "octet-stream", filename=name)
    return message


@cache
def dovecot():
    """The one that this process's tests share."""
    return Dovecot().start()
