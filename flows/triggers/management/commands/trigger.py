import sys
from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction
from typing import Any

from flows.services import access as flows_access
from flows.triggers import access, editing, presenters
from flows.triggers.models import Trigger
from flows.triggers.schemas import FiringResponse, NewTrigger, TriggerChanges
from qadra.core import jsonvalues
from qadra.core.commands import Subcommands
from qadra.core.errors import NotFound, did_you_mean
from qadra.core.schemas import parse

_OPTIONS = (
    *("cron", "timezone", "missed", "auth", "header", "delivery_id", "reply_seconds", "folder", "poll_seconds"),
    *("input", "condition", "key"),
)


class Command(Subcommands):
    help = "Start flows on a schedule, when a webhook calls, or when a mail arrives."

    def add_actions(self) -> None:
        add, change = self._trigger_action("add", self.add), self._trigger_action("change", self.change)
        kind = add.add_mutually_exclusive_group(required=True)
        kind.add_argument("--webhook", action="store_true", help="a webhook, not a schedule")
        kind.add_argument("--mailbox", dest="connection", help="a mailbox trigger, which reads this IMAP connection")
        change.add_argument("--mailbox", dest="connection", help=_help("connection"))
        add.add_argument("--include-existing", action="store_true", default=None, help=_help("include_existing"))
        for parser in (add, change):
            as_help = "the member who starts the executions"
            parser.add_argument("--as", dest="run_as", metavar="USER", required=parser is add, help=as_help)
            for name in _OPTIONS:
                (kind if parser is add and name == "cron" else parser).add_argument(
                    f"--{name.replace('_', '-')}", default=SUPPRESS, help=_help(name)
                )
            parser.add_argument("--secret-stdin", action="store_true", help="read a secret that the sender issued")
            parser.add_argument("--trusted-source", action=BooleanOptionalAction, help=_help("trusted_source"))
        for method in (self.pause, self.resume, self.secret, self.remove, self.log):
            self._trigger_action(method.__name__, method)
        self.action("list", self.list).add_argument("flow", metavar="FLOW", nargs="?")

    def add(self, flow: str, name: str, webhook: bool, **options: Any) -> None:
        """Add a schedule, with --cron, a webhook, or a mailbox trigger."""
        kind = "webhook" if webhook else "schedule" if options["connection"] is None else "mailbox"
        data = parse(NewTrigger, _fields(options) | {"name": name, "kind": kind})
        trigger, secret = editing.create(self.actor(), flows_access.flow_named(self.actor(), flow), data)
        self._report("Added", trigger, None if data.secret else secret)

    def change(self, flow: str, name: str, **options: Any) -> None:
        """Change what is given."""
        changes = parse(TriggerChanges, _fields(options))
        self._report("Saved", editing.update(self.actor(), self._find(flow, name), changes))

    def pause(self, flow: str, name: str, **_: Any) -> None:
        """Stop a trigger from firing."""
        self._report("Paused", editing.update(self.actor(), self._find(flow, name), TriggerChanges(is_active=False)))

    def resume(self, flow: str, name: str, **_: Any) -> None:
        """Let a trigger fire again. The ticks of its pause are not made up."""
        self._report("Resumed", editing.update(self.actor(), self._find(flow, name), TriggerChanges(is_active=True)))

    def secret(self, flow: str, name: str, **_: Any) -> None:
        """Give a webhook a new secret."""
        self._report("Saved", *editing.renew_secret(self.actor(), self._find(flow, name)))

    def remove(self, flow: str, name: str, **_: Any) -> None:
        """Delete a trigger. Its executions stay."""
        removed = presenters.trigger(self.actor(), trigger := self._find(flow, name))
        editing.delete(self.actor(), trigger)
        self.report(removed.as_json(), f"Removed {name}.")

    def log(self, flow: str, name: str, **_: Any) -> None:
        """Show what came of its last 50 ticks, calls or messages, and how each execution ended."""
        firings = presenters.firings(self.actor(), [*self._find(flow, name).firings.order_by("-created_at")[:50]])
        rows = [firing.as_json() | {"ended": _ended(firing)} for firing in firings]
        columns = ["created_at", "outcome", "execution_id", "message", "ended"]
        self.report_list(rows, columns, empty="It has not fired yet.")

    def list(self, flow: str | None, **_: Any) -> None:
        """List the triggers of a flow, or of all."""
        triggers = access.triggers(self.actor()).order_by("flow__name", "name")
        rows = []
        for trigger in triggers.filter(flow=flows_access.flow_named(self.actor(), flow)) if flow else triggers:
            row = presenters.trigger(self.actor(), trigger).as_json()
            when = _when(row) if trigger.is_active else "paused"
            last = row["last_firing"] and row["last_firing"]["outcome"]
            rows.append(row | {"flow": trigger.flow.name, "when": when, "last": last})
        self.report_list(
            rows, ["flow", "name", "run_as", "when", "last", "failures_in_a_row", "status"], empty="No triggers yet."
        )

    def _trigger_action(self, action: str, method: Any) -> ArgumentParser:
        parser = self.action(action, method)
        parser.add_argument("flow", metavar="FLOW")
        parser.add_argument("name", metavar="NAME")
        return parser

    def _find(self, flow: str, name: str) -> Trigger:
        triggers = access.triggers(self.actor()).filter(flow=flows_access.flow_named(self.actor(), flow))
        if trigger := triggers.filter(name=name).first():
            return trigger
        raise NotFound(f'"{flow}" has no trigger "{name}"{did_you_mean(name, triggers.values_list("name", flat=True))}')

    def _report(self, done: str, trigger: Trigger, secret: str | None = None) -> None:
        row = presenters.trigger(self.actor(), trigger, secret=secret).as_json()
        facts = {"url": row["url"], "secret": secret, "next": ", ".join(row["next_ticks"] or ())}
        facts |= {"reads": trigger.kind == "mailbox" and _when(row), "blocked": row["blocked_because"]}
        lines = [f"{label}: {value}" for label, value in facts.items() if value]
        self.report(row, "\n".join([f"{done} {trigger}.", *lines]))


def _help(name: str) -> str | None:
    return NewTrigger.model_fields[name].description


def _ended(firing: FiringResponse) -> str:
    if (execution := firing.execution) is None:
        return ""
    items = f", failed items: {execution.failed_items}" if execution.failed_items else ""
    cause = f": {' '.join(execution.error.split())[:200]}" if execution.error else ""
    return f"{execution.status.value}{items}{cause}"


def _when(row: dict[str, Any]) -> str:
    if row["kind"] == "mailbox":
        return f"{row['folder']} of {row['connection'] or 'a removed connection'}, every {row['poll_seconds']} s"
    return row["url"] or f"{row['cron']} ({row['timezone']})"


def _fields(options: dict[str, Any]) -> dict[str, Any]:
    names = (*_OPTIONS, "run_as", "connection", "include_existing", "trusted_source")
    data = {name: options[name] for name in names if options.get(name) is not None}
    if "input" in data:
        data["input"] = jsonvalues.loads(data["input"])
    if options["secret_stdin"]:
        data["secret"] = sys.stdin.readline()
    return data
