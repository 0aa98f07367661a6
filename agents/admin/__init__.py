from agents.admin import own, runs, tools  # noqa: F401
