"""The `daybook` command: settings, wiring, the local Postgres, and operator and client commands."""
