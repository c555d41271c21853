"""`sayso contracts draft`: turns a server's tool list into a configuration to review."""
