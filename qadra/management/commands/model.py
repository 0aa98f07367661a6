from typing import Any

from qadra.core.commands import Subcommands
from qadra.core.schemas import parse
from qadra.llm import setup


class Command(Subcommands):
    help = "Choose and test a tenant's models. `qadra connection add --kind model` adds one."

    def add_actions(self) -> None:
        self.action("list", self.list)
        default = self.action("default", self.default)
        default.add_argument("name", metavar="NAME:MODEL", help="or '' for QADRA_MODEL")
        default.add_argument(
            "--fallback", metavar="NAME:MODEL", help="it answers when the default cannot (default: none)"
        )
        self.action("test", self.test).add_argument("name", metavar="NAME[:MODEL]")

    def list(self, **_: Any) -> None:
        """List the models, the default and its fallback."""
        choices = setup.choices(self.actor())
        summary = [f"Default: {choices.default or 'none'}", f"Fallback: {choices.fallback or 'none'}"]
        self.report(choices.as_json(), "\n".join([*choices.models, *summary]))

    def default(self, name: str, fallback: str | None, **_: Any) -> None:
        """Choose the model of every node and agent that names none, and its fallback."""
        setup.set_defaults(self.actor(), parse(setup.DefaultModels, {"default": name, "fallback": fallback}))
        self.list()

    def test(self, name: str, **_: Any) -> None:
        """Ask a model for one word."""
        result = setup.test(self.actor(), name)
        self.report(result.as_json(), f"{result.model} answered in {result.seconds:g} s: {result.reply}")
