"""Calls to models: what the core asks for, and how it parses the replies."""
