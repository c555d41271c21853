"""Reaching a server with each person's own account: the OAuth flow, and their MCP sessions."""
