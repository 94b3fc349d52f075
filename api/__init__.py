"""The HTTP application: REST, health, and the mount for MCP."""
