"""`sayso contracts draft`: from a server's tool list to a configuration to review."""
