"""Settings of agents' runs."""

from qadra import environment as env

QADRA_AGENT_MAX_ATTEMPTS: int = env.number("QADRA_AGENT_MAX_ATTEMPTS", 3)
QADRA_AGENT_SECONDS: float = env.number("QADRA_AGENT_SECONDS", 270.0)
QADRA_AGENT_CONTEXT_CHARACTERS: int = env.number("QADRA_AGENT_CONTEXT_CHARACTERS", 24_000)
