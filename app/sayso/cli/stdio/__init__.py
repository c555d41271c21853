"""`sayso mcp`: relays a client's messages between stdio and the gateway."""
