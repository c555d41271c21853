"""Verifying, exporting and replaying past runs."""
