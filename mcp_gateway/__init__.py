"""MCP tools and resources. They translate to and from the memory calls, and decide nothing."""
