from agents.models import conversations, custom_agents, mcp, runs, tools  # noqa: F401
