"""Settings of logs, metrics and retention: see docs/operations.md."""

import sys

from qadra import environment as env

QADRA_METRICS_TOKEN = env.text("QADRA_METRICS_TOKEN")
QADRA_KEEP_DAYS: float = env.number("QADRA_KEEP_DAYS", 0.0)

_level = env.choice("QADRA_LOG_LEVEL", "debug", "info", "warning", "error", default="info").upper()
_format = env.choice("QADRA_LOG_FORMAT", "json", "text", default="text" if sys.stderr.isatty() else "json")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "line": {
            "()": "qadra.core.logs.Formatter",
            "as_json": _format == "json",
            "quotes_errors": _level == "DEBUG",
            "secrets": lambda: env.known_secrets,
        }
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
    # Libraries stay at warnings whatever the level, since some log whole requests below that.
    "root": {"handlers": ["stderr"], "level": "ERROR" if _level == "ERROR" else "WARNING"},
    "loggers": {
        **{app: {"level": _level} for app in ("qadra", "flows", "knowledge", "approvals", "agents")},
        "django": {"handlers": [], "level": "WARNING"},
        "django.request": {"level": "ERROR"},  # qadra.request has a line for every request
    },
}
