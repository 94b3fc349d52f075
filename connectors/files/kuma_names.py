"""The files by which kuma's memory is known."""

DATABASE, GOTCHAS, DECISIONS = "kuma.db", "KNOWN_GOTCHAS.md", "decisions.md"
NAMES = (DATABASE, GOTCHAS)
