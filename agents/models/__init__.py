from agents.models import conversations, own, runs, tools  # noqa: F401
