"""Derives contracts from what was recorded. Nothing here calls a tool."""
