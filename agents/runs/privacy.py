"""Keeping the question out of a stored run."""

import json
from typing import Any

from qadra.core import jsonvalues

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
