"""The digest: what an assistant should know on starting work, within a budget of tokens."""
