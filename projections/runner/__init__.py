"""Building read models: one runner, the same live and in a rebuild."""
