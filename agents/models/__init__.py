from agents.models import conversations, custom_agents, mcp, openapi, runs, tools  # noqa: F401
