"""Simulated devices behind real MCP servers, on which to rehearse verified actions."""
