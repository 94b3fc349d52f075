"""Postgres: the schema, transactions under row-level security, and group commit."""
