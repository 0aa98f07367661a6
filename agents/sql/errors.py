from agents.tools.contract import ToolError
from qadra.core.errors import Invalid


class Refused(Invalid):
    """The guard did not let the query through."""

    code = "sql_refused"


class Failed(Invalid):
    """The database found fault with the query."""

    code = "sql_failed"


class TimedOut(ToolError):
    code = "sql_timeout"
    status = 504


class Unreachable(ToolError):
    code = "database_unreachable"
