"""The private Postgres cluster that Daybook runs when it is given no database URL."""
