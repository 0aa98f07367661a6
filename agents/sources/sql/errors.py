from agents.tools.contract import ToolError
from qadra.connections.transient import Unreachable
from qadra.core.errors import Invalid, QadraError


class QueryRefused(Invalid):
    """The guard did not let the query through."""

    code = "sql_refused"


class QueryFailed(QadraError):
    """The database found fault with the query. Not `Invalid`, so that an exit code tells it from a refusal."""

    code = "sql_failed"
    status = 400


class QueryTimedOut(ToolError):
    code = "sql_timeout"
    status = 504


class DatabaseUnreachable(ToolError, Unreachable):
    code = "database_unreachable"


class TooManyRows(QueryFailed):
    """A write changed more rows than its call allows, and was rolled back."""

    code = "too_many_rows"
