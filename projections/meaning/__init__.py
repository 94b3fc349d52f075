"""Search by meaning: the models, and the projection of their vectors."""
