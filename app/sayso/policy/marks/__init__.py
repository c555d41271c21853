"""Marking the parts of a tool's result as untrusted or personal."""
