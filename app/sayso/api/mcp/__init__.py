"""Sayso as an MCP server, at /mcp."""
