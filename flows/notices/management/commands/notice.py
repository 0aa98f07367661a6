from typing import Any

from flows.notices import channels, webhooks
from flows.notices.models import Hook, HookFormat, Topic, default_topics
from flows.notices.schemas import DeliveryResponse, HookResponse, NewHook
from qadra.core.commands import Subcommands
from qadra.core.errors import NotFound, did_you_mean
from qadra.core.schemas import parse


class Command(Subcommands):
    help = "Manage the webhooks that are told when something waits or fails, and see what was sent."

    def add_actions(self) -> None:
        add = self.action("add", self.add)
        add.add_argument("name", metavar="NAME")
        add.add_argument("url", metavar="URL")
        add.add_argument("--role", default="", help=NewHook.model_fields["role"].description)
        add.add_argument("--with-text", action="store_true", help=NewHook.model_fields["with_text"].description)
        formats, about = [each for each in HookFormat.values if each], NewHook.model_fields["format"].description
        add.add_argument("--format", default="", choices=formats, help=about)
        about = f"{NewHook.model_fields['on'].description} Give it twice for both."
        add.add_argument("--on", action="append", choices=Topic.values, help=about)
        self.action("remove", self.remove).add_argument("name", metavar="NAME")
        self.action("list", self.list)
        self.action("test", self.test).add_argument("target", metavar="NAME|ADDRESS")
        self.action("log", self.log)

    def add(self, name: str, url: str, role: str, with_text: bool, format: str, **options: Any) -> None:
        """Add an outgoing webhook."""
        fields = {"name": name, "url": url, "role": role, "with_text": with_text, "format": format}
        new_hook = parse(NewHook, fields | {"on": options["on"] or default_topics()})
        added = webhooks.add(self.actor(), new_hook)
        self.report(added.as_json(), f"Added {name}.\nsigning secret: {added.signing_secret}")

    def remove(self, name: str, **_: Any) -> None:
        """Remove an outgoing webhook."""
        removed = HookResponse.model_validate(self._find(name))
        webhooks.remove(self.actor(), removed.id)
        self.report(removed.as_json(), f"Removed {name}.")

    def list(self, **_: Any) -> None:
        """List the outgoing webhooks."""
        rows = [HookResponse.model_validate(hook).as_json() for hook in webhooks.hooks(self.actor()).order_by("name")]
        self.report_list(rows, ["name", "host", "role", "with_text", "on"], empty="No outgoing webhooks yet.")

    def test(self, target: str, **_: Any) -> None:
        """Send a test now, to a webhook or to an email address."""
        if "@" in target:
            channels.email_test(target)
        else:
            channels.post_test(self._find(target))
        self.report({"sent_to": target}, f"Sent a test to {target}.")

    def log(self, **_: Any) -> None:
        """Show the last 50 deliveries."""
        latest = webhooks.deliveries(self.actor()).order_by("-created_at")[:50]
        rows = [DeliveryResponse.model_validate(delivery).as_json() for delivery in latest]
        columns = ["created_at", "event", "channel", "recipient", "status", "attempts", "error"]
        self.report_list(rows, columns, empty="Nothing has been sent yet.")

    def _find(self, name: str) -> Hook:
        hooks = webhooks.hooks(self.actor())
        if hook := hooks.filter(name=name).first():
            return hook
        raise NotFound(f'there is no webhook "{name}"{did_you_mean(name, hooks.values_list("name", flat=True))}')
