"""Settings of agents, their tools and approvals."""
