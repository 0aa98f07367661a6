from agents.tools.contract import ToolError
from qadra.core.errors import Invalid, QadraError


class Refused(Invalid):
    """The guard did not let the query through."""

    code = "sql_refused"


class Failed(QadraError):
    """The database found fault with the query. Not `Invalid`, so that an exit code tells it from a refusal."""

    code = "sql_failed"
    status = 400


class TimedOut(ToolError):
    code = "sql_timeout"
    status = 504


class Unreachable(ToolError):
    code = "database_unreachable"
