"""What callers see of memories, and the calls that MCP and REST both make."""
