from argparse import ArgumentParser
from typing import Any
from uuid import UUID

from approvals import access, presenters, requests
from approvals.cards import ApprovalCard, escape
from approvals.models import Approval, ApprovalStatus, has_status
from qadra.core import jsonvalues, members
from qadra.core.actors import Actor
from qadra.core.commands import Subcommands
from qadra.core.errors import Forbidden
from qadra.core.schemas import parse

MAX_LISTED = 200

_FIRST = ("id", "status", "tool", "target", "effect")
_WIDTH = 15


class Command(Subcommands):
    help = "Request, list and decide approvals."

    def add_actions(self) -> None:
        listing = self.action("list", self.list)
        statuses = [*ApprovalStatus.values, "all"]
        listing.add_argument("--status", choices=statuses, default="pending", help="default: pending")
        self.action("show", self.show).add_argument("id", metavar="ID", type=UUID)
        asking = _add_member_option(self.action("request", self.request))
        asking.add_argument("tool", metavar="TOOL")
        asking.add_argument("target", metavar="TARGET", nargs="?")
        asking.add_argument("--arguments", metavar="JSON", default="{}")
        asking.add_argument("--agent")
        asking.add_argument("--reason", default="")
        for deciding in (self.action("approve", self.approve), self.action("reject", self.reject)):
            _add_member_option(deciding).add_argument("id", metavar="ID", type=UUID)
            deciding.add_argument("--comment", default="")

    def list(self, status: str, **_: Any) -> None:
        """List the newest 200."""
        found = access.approvals(actor := self.actor()).order_by("-created_at")
        rows = [*(found if status == "all" else found.filter(has_status(status)))[:MAX_LISTED]]
        data = [approval.as_json() for approval in presenters.approvals(actor, rows)]
        columns = ["id", "status", "tool", "target", "node_id", "requested_by"]
        columns += ["problem"] if any(each["problem"] for each in data) else []
        self.report_list(data, columns, empty="There are none.")

    def show(self, id: UUID, **_: Any) -> None:
        """Show one, with what exactly would happen or did."""
        self._show(actor := self.actor(), access.approval(actor, id))

    def request(self, member: str | None, arguments: str, **options: Any) -> None:
        """Ask for one call of a risky tool. Once it is approved, `qadra tool call --approval ID` makes it."""
        actor = members.actor_named(self.tenant_name, member)
        fields = {name: options[name] for name in ("tool", "target", "agent", "reason")}
        new = parse(requests.NewApproval, {**jsonvalues.clean(fields), "arguments": jsonvalues.loads(arguments)})
        self._show(actor, requests.submit(actor, new))

    def approve(self, id: UUID, member: str | None, comment: str, **_: Any) -> None:
        """Approve one. A flow that waits for it goes on as soon as a server or a worker runs."""
        self._decide(id, member, comment, approve=True)

    def reject(self, id: UUID, member: str | None, comment: str, **_: Any) -> None:
        """Reject one."""
        self._decide(id, member, comment, approve=False)

    def _decide(self, id: UUID, member: str | None, comment: str, *, approve: bool) -> None:
        actor = members.actor_named(self.tenant_name, member)
        try:
            decided = requests.decide(actor, id, approve=approve, comment=jsonvalues.clean_text(comment))
        except Forbidden as error:
            hint = ": name them with --as USER" if error.code in ("own_request", "not_assigned") else ""
            raise Forbidden(error.message + hint, code=error.code) from None
        self._show(actor, decided)

    def _show(self, actor: Actor, approval: Approval) -> None:
        card = ApprovalCard(presenters.approval(actor, approval))
        data = card.approval.as_json()
        facts = {name: value for name, value in data.items() if value and not isinstance(value, bool)}
        facts["summary"] = facts.pop("outcome_summary")["sentence"]
        if made := card.approval.decisions:
            facts["decisions"] = "\n".join(map(_decision_line, made))
        texts = {name: value if isinstance(value, str) else jsonvalues.dumps(value) for name, value in facts.items()}
        first = [(name, texts.pop(name)) for name in _FIRST if name in texts]
        texts.pop("details", None)
        rows = [*first, *((f"  {label}", text) for label, text in card.details), *texts.items()]
        # Further lines are indented, so that no text can pass for a row of its own.
        lines = (f"{name:<{_WIDTH - 1}} {text}".replace("\n", "\n" + " " * _WIDTH) for name, text in rows)
        self.report(data, escape("\n".join(lines)))


def _decision_line(decision: presenters.DecisionResponse) -> str:
    """Return a decision on one line, so that no comment can pass for another decision."""
    comment = decision.comment and f": {jsonvalues.dumps(decision.comment)}"
    return f"{decision.status} by {decision.decided_by} at {decision.decided_at:%Y-%m-%d %H:%M %Z}{comment}"


def _add_member_option(parser: ArgumentParser) -> ArgumentParser:
    parser.add_argument("--as", dest="member", metavar="USER", help="act as this member, with their roles")
    return parser
