from agents.models import conversations, mcp, own, runs, tools  # noqa: F401
