"""A tenant's flows, agents and tool policy as files, for `qadra export` and `qadra apply`."""
