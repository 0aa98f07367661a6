"""How a flow's executions have gone: their outcomes and durations over time, and the figures of each node."""
