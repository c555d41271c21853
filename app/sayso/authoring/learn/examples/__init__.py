"""Runs the example plans, with varied values."""
