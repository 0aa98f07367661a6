from typing import Any

from qadra.core import encryption
from qadra.core.commands import Subcommands
from qadra.core.errors import QadraError


class Command(Subcommands):
    help = "Manage the key that encrypts stored secrets."

    def add_actions(self) -> None:
        self.action("rotate", self.rotate)

    def rotate(self, **_: Any) -> None:
        """Encrypt every tenant's stored secrets under QADRA_SECRET_KEY, opening them with QADRA_OLD_SECRET_KEYS."""
        count, unreadable = encryption.rotate()
        if unreadable:
            raise QadraError(
                f"{count} rotated, but no key opens {', '.join(unreadable)}; add theirs to QADRA_OLD_SECRET_KEYS",
                code=encryption.UnreadableSecret.code,
                details=unreadable,
            )
        self.report({"rotated": count}, f"Stored secrets rotated: {count}. None needs QADRA_OLD_SECRET_KEYS now.")
