"""Writes: `send` takes one from its guard to its call, and `settle` from there to its verdict."""
