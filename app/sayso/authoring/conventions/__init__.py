"""Ranks a write's likely read-backs and undos by convention. Nothing here calls a tool."""
