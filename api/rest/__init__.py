"""The REST routes. Each turns a request into a command or a query, and holds no rule."""
