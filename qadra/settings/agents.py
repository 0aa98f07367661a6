"""Settings of tools and approvals."""

from qadra import environment as env

QADRA_APPROVAL_SECONDS: float = env.number("QADRA_APPROVAL_SECONDS", 86_400.0)
QADRA_TOOL_SECONDS: float = env.number("QADRA_TOOL_SECONDS", 120.0)
QADRA_SQL_SECONDS: float = env.number("QADRA_SQL_SECONDS", 15.0)
QADRA_SQL_ROWS: int = env.number("QADRA_SQL_ROWS", 1_000)
QADRA_SQL_FUNCTIONS = env.words("QADRA_SQL_FUNCTIONS")
