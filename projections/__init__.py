"""The read side: the runner that builds read models from the log, and the queries that callers make."""
