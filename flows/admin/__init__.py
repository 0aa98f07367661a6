from flows.admin import catalog, executions  # noqa: F401
