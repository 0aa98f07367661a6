from agents.admin import tools  # noqa: F401
