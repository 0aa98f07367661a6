"""The stand-in says that each call used 11 tokens in and 7 out. OpenAI lists gpt-4o at $2.50 and $10 a million."""

import io

import pytest
from django.core.management import call_command

from tests.graphs import node

ONE_CALL = (11 * 2.5 + 7 * 10) / 1e6
GPT = "openai-chat:gpt-4o"
LLM = node("LLM", prompt="Hi", model=GPT)
USED_UP = "The monthly budget of the whole tenant is used up."


@pytest.fixture(autouse=True)
def _priced(settings, model):
    settings.QADRA_MODEL, settings.QADRA_EMBEDDING_MODEL, settings.QADRA_URL = GPT, "off", "https://qadra.example"


def limit(admin, calls, flow=None):
    """Set a budget that is worth this many calls."""
    return admin.post("/budgets", {"usd": round(calls * ONE_CALL, 12), "flow": flow})


def ended(api, execution):
    return api.until(execution, lambda now: now["completed_at"])


def qadra(*arguments):
    """The exit code, and what it printed."""
    printed = io.StringIO()
    try:
        call_command(*map(str, arguments), stdout=printed, stderr=printed)
    except SystemExit as stop:
        return stop.code, printed.getvalue()
    return 0, printed.getvalue()


def calls_by(report, part):
    """How many calls each row of a part of a report has."""
    return {row["name"]: row["usage"]["total_tokens"] // 18 for row in report[part]}
