"""The write side: events, commands, the policy, and the one path that appends to the log."""
