"""Runs a plan's steps: reads, `extract` and `delegate`. Writes are in `core/writes`."""
