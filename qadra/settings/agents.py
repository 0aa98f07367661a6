"""Settings of agents, tools and approvals."""

from qadra import environment as env

QADRA_AGENT_MAX_ATTEMPTS: int = env.number("QADRA_AGENT_MAX_ATTEMPTS", 3)
QADRA_AGENT_SECONDS: float = env.number("QADRA_AGENT_SECONDS", 270.0)
QADRA_AGENT_CONTEXT_CHARACTERS: int = env.number("QADRA_AGENT_CONTEXT_CHARACTERS", 24_000)
QADRA_APPROVAL_SECONDS: float = env.number("QADRA_APPROVAL_SECONDS", 86_400.0)
QADRA_TOOL_SECONDS: float = env.number("QADRA_TOOL_SECONDS", 120.0)
QADRA_SQL_SECONDS: float = env.number("QADRA_SQL_SECONDS", 15.0)
QADRA_SQL_ROWS: int = env.number("QADRA_SQL_ROWS", 1_000)
QADRA_SQL_FUNCTIONS = env.words("QADRA_SQL_FUNCTIONS")
