"""Audit history: what was done, and what assistants were given."""
