"""Handlers outside the database, beside the SQL handler that does the same work."""
