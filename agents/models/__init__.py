from agents.models import tools  # noqa: F401
