"""Matching an intent to a playbook, with no model."""
