import sys
from typing import Any

from django.conf import settings

from qadra.core import db, members, provisioning
from qadra.core.commands import Subcommands, add_roles, printable
from qadra.core.errors import Conflict, Invalid
from qadra.core.models import Member
from qadra.management.adding import add_member


class Command(Subcommands):
    help = "Manage the members of a tenant."

    def add_actions(self) -> None:
        add, password = self.action("add", self.add), self.action("password", self.password)
        link = self.action("link", self.link)
        for parser in (add, password, link, self.action("remove", self.remove)):
            parser.add_argument("username", metavar="USER")
        link.add_argument("subject", metavar="SUBJECT", help="their `sub` claim at the identity provider")
        add.add_argument("--email", help="where they are told that something waits for them")
        add.add_argument("--superuser", action="store_true", help="let them manage every tenant and its connections")
        add_roles(add, "user (the default), operator, approver, admin, or a role of your own")
        for parser in (add, password):
            parser.add_argument("--password-stdin", action="store_true", help="read the password; do not generate one")
        self.action("list", self.list)

    def add(
        self, username: str, roles: list[str], password_stdin: bool, email: str | None, superuser: bool, **_: Any
    ) -> None:
        """Add a member who can sign in, or grant one more roles."""
        typed = _read_password() if password_stdin else None
        with db.writing():
            member, notes = add_member(self.actor(create_tenant=True).tenant, username, roles)
            # Whoever signed on first under this name would get what was meant for a new local account.
            if typed is not None and members.uses_sso(member.user) and not member.user.has_usable_password():
                raise Conflict(f'"{username}" is the name of someone who uses single sign-on; choose another')
            if email is not None:
                if member.user.email not in ("", email):
                    notes.append(f"replaced their email, which was {member.user.email}")
                members.set_email(member.user, email)
            if superuser:
                member.user.is_superuser = True
                member.user.save(update_fields=["is_superuser"])
            if typed is not None and member.user.has_usable_password():
                notes.append("replaced their password")
            needs_password = typed is not None or not members.can_sign_in(member.user)
            password = members.set_password(member.user, typed) if needs_password else None
        for note in notes:
            self.stderr.write(f"qadra: {printable(note)}")
        self._report(member, None if password_stdin else password)

    def password(self, username: str, password_stdin: bool, **_: Any) -> None:
        """Give a member a new password."""
        member = members.named(self.actor().tenant, username)
        password = members.set_password(member.user, _read_password() if password_stdin else None)
        self._report(member, None if password_stdin else password)

    def link(self, username: str, subject: str, **_: Any) -> None:
        """Let an account at the identity provider sign in as this member."""
        if not settings.QADRA_OIDC_ISSUER:
            raise Invalid("set QADRA_OIDC_ISSUER first")
        member = members.named(self.actor().tenant, username)
        provisioning.link(member.user, subject)
        self.report(_row(member), f"Linked {username}.")

    def remove(self, username: str, **_: Any) -> None:
        """Take a member out of the tenant. Their tokens, sessions and open streams stop working there."""
        member = members.named(self.actor().tenant, username)
        removed = _row(member)
        members.remove(self.actor(), member)
        self.report(removed, f"Removed {username}.")

    def _report(self, member: Member, password: str | None) -> None:
        text = f"{member}{' (single sign-on)' if members.uses_sso(member.user) else ''}: {', '.join(member.roles)}"
        self.report({**_row(member), "password": password}, f"{text}\npassword: {password}" if password else text)

    def list(self, **_: Any) -> None:
        """List the members."""
        everyone = self.actor().tenant.members.select_related("user").order_by("user__username")
        self.report_list([_row(member) for member in everyone], ["user", "roles"], empty="No members yet.")


def _read_password() -> str:
    return sys.stdin.readline().rstrip("\r\n")


def _row(member: Member) -> dict[str, Any]:
    return {"user": member.user.username, "tenant": member.tenant.name, "roles": member.roles}
