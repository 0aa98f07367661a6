from typing import Any

from django.db.models import QuerySet

from qadra.core import tokens
from qadra.core.commands import Subcommands, add_roles, printable
from qadra.core.errors import NotFound
from qadra.core.models import Token
from qadra.management.adding import add_member


class Command(Subcommands):
    help = "Manage bearer tokens for the API."

    def add_actions(self) -> None:
        create = self.action("create", self.create)
        create.add_argument("username", metavar="USER")
        create.add_argument("--name", default="", help="what the token is for")
        create.add_argument("--days", type=int, help="until it expires (default: it does not)")
        add_roles(create, "granted to the user, and all that this token can use (default: whatever the user holds)")
        revoke = self.action("revoke", self.revoke)
        revoke.add_argument("which", metavar="TOKEN", help="the token, its prefix or its id")
        self.action("list", self.list)

    def create(self, username: str, roles: list[str], name: str, days: int | None, **_: Any) -> None:
        """Print a new token. The user and the tenant are made if they are new."""
        member, notes = add_member(self.actor(create_tenant=True).tenant, username, roles)
        for note in notes:
            self.stderr.write(f"qadra: {printable(note)}")
        token, secret = tokens.create(member, name=name, roles=roles, days=days)
        self.report({**_row(token), "token": secret}, secret)

    def revoke(self, which: str, **_: Any) -> None:
        """Stop a token from working."""
        prefix = which[: tokens.PREFIX_LENGTH]
        found = [token for token in self._tokens() if prefix == token.prefix or which == str(token.id)]
        if len(found) != 1:
            raise NotFound("that names no one token of this tenant; give an id from `qadra token list`")
        tokens.revoke(Token.objects.filter(pk=found[0].pk))
        found[0].refresh_from_db()
        self.report(_row(found[0]), f"Revoked {found[0]}")

    def _tokens(self) -> QuerySet[Token]:
        rows = Token.objects.filter(member__tenant=self.actor().tenant)
        return rows.select_related("member__user").order_by("-created_at")

    def list(self, **_: Any) -> None:
        """List the tokens, without their secrets."""
        columns = ["id", "prefix", "user", "name", "roles", "expires_at", "revoked_at"]
        self.report_list([_row(token) for token in self._tokens()], columns, empty="No tokens yet.")


def _row(token: Token) -> dict[str, Any]:
    fields = ("id", "prefix", "name", "roles", "created_at", "expires_at", "revoked_at")
    return {"user": token.member.user.username} | {name: getattr(token, name) for name in fields}
