from agents.models import (  # noqa: F401
    conversations,
    custom_agents,
    mcp,
    runs,
    tools,
)
