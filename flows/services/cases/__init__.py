"""Flow tests: executions kept as cases, and replayed without anything outside."""
