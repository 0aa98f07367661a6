import sys
from typing import Any

from qadra.core import db, members
from qadra.core.commands import Subcommands, add_roles
from qadra.core.models import Member


class Command(Subcommands):
    help = "Manage the members of a tenant."

    def add_actions(self) -> None:
        add, password = self.action("add", self.add), self.action("password", self.password)
        for parser in (add, password, self.action("remove", self.remove)):
            parser.add_argument("username", metavar="USER")
        add_roles(add, "user (the default), operator, approver, admin, or a role of your own")
        for parser in (add, password):
            parser.add_argument("--password-stdin", action="store_true", help="read the password; do not generate one")
        self.action("list", self.list)

    def add(self, username: str, roles: list[str], password_stdin: bool, **_: Any) -> None:
        """Add a member who can sign in, or grant one more roles."""
        given = _read_password() if password_stdin else None
        with db.writing():
            member = members.add(self.actor(create_tenant=True).tenant, username, roles)
            needs_one = given is not None or not member.user.has_usable_password()
            password = members.set_password(member.user, given) if needs_one else None
        self._report(member, None if password_stdin else password)

    def password(self, username: str, password_stdin: bool, **_: Any) -> None:
        """Give a member a new password."""
        member = members.named(self.actor().tenant, username)
        password = members.set_password(member.user, _read_password() if password_stdin else None)
        self._report(member, None if password_stdin else password)

    def remove(self, username: str, **_: Any) -> None:
        """Take a member out of the tenant. Their tokens stop working."""
        member = members.named(self.actor().tenant, username)
        removed = _row(member)
        member.delete()
        self.report(removed, f"Removed {username}.")

    def _report(self, member: Member, password: str | None) -> None:
        text = f"{member}: {', '.join(member.roles)}"
        self.report({**_row(member), "password": password}, f"{text}\npassword: {password}" if password else text)

    def list(self, **_: Any) -> None:
        """List the members."""
        everyone = self.actor().tenant.members.select_related("user").order_by("user__username")
        self.report_list([_row(member) for member in everyone], ["user", "roles"], empty="No members yet.")


def _read_password() -> str:
    return sys.stdin.readline().rstrip("\r\n")


def _row(member: Member) -> dict[str, Any]:
    return {"user": member.user.username, "tenant": member.tenant.name, "roles": member.roles}
