"""Delivers the notices that commits have queued."""
