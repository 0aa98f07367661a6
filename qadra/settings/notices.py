"""Settings of triggers, and of telling people that something waits."""
