"""Finding memories: terms, the index over them, and the recall query."""
