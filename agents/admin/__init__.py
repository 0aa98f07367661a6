from agents.admin import (  # noqa: F401
    custom_agents,
    runs,
    tools,
)
