"""Keeping the question out of a stored run: scrubbing what is shown, and sealing what is needed to resume."""

import json
from typing import Any
from uuid import UUID

from agents.models.runs import RunKey
from qadra.core import encryption, jsonvalues

PLACEHOLDER = "[the question]"
MIN_LENGTH = 12
"""A shorter question, such as one word, is as likely to be a table's name as a quotation."""


class Scrubber:
    """Replaces the question with a placeholder. Nothing saves it on purpose, but a model or an error may quote it."""

    def __init__(self, question: str) -> None:
        text = question.strip()
        quoted = (json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1], repr(text)[1:-1])
        self._spellings = dict.fromkeys((*quoted, text.replace("'", "''"), text)) if len(text) >= MIN_LENGTH else {}

    def __call__(self, value: Any) -> Any:
        return jsonvalues.replace_all(value, self._spellings, PLACEHOLDER)

    def outcome(self, outcome: dict[str, Any]) -> dict[str, Any]:
        """Scrub a run's outcome, except its passages: a placeholder there would tell their reader what was asked."""
        return {key: self._part(key, value) for key, value in outcome.items()}

    def _part(self, key: str, value: Any) -> Any:
        if key == "findings":
            return [self.outcome(finding) for finding in value]
        return self(value) if key in ("answer", "error", "sql", "columns", "rows") else value


def restore(value: Any, question: str) -> Any:
    """Put the question back into a scrubbed value, for whoever asked it. Where it had been escaped, it is not now."""
    return jsonvalues.replace_all(value, [PLACEHOLDER], question)


class Vault:
    """Keeps values for the journal. This one leaves them as they are: a flow's state holds its question anyway."""

    def seal(self, value: Any) -> Any:
        return value

    def open(self, stored: Any) -> Any:
        return stored


class KeyedVault(Vault):
    """Encrypts values under a key of one run's own. Once that key is deleted, nothing opens them."""

    def __init__(self, key: str | None = None) -> None:
        from cryptography.fernet import Fernet

        self._key = key or Fernet.generate_key().decode()
        self._cipher = Fernet(self._key)

    @classmethod
    def load(cls, execution_id: UUID) -> "KeyedVault":
        return cls(encryption.decrypt(RunKey.objects.get(pk=execution_id).key, of="the run"))

    def save(self, execution_id: UUID) -> None:
        RunKey.objects.create(execution_id=execution_id, key=encryption.encrypt(self._key))

    def seal(self, value: Any) -> Any:
        return {"sealed": self._cipher.encrypt(jsonvalues.dumps(jsonvalues.clean(value)).encode()).decode()}

    def open(self, stored: Any) -> Any:
        """Return a sealed value. One that the engine stored, such as a person's decision, was never sealed."""
        return json.loads(self._cipher.decrypt(stored["sealed"])) if "sealed" in stored else stored
