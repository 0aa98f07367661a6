"""What every app builds on: tenants, members and roles, database helpers, errors, jobs, files, audit and metrics."""
