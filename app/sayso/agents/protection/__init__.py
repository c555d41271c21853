"""Keeps the master key from servers that run beside it, such as a file or shell server."""
