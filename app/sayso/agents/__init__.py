"""Connections to MCP servers and REST services, and their health."""
