"""MCP servers, and the transports that they share."""
