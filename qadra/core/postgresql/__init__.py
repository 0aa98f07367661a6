"""The database backend that `DATABASE_URL` selects for PostgreSQL. Django looks for it in `base`."""
