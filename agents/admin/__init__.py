from agents.admin import custom_agents, runs, tools  # noqa: F401
