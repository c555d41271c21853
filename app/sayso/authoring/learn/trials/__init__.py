"""Sends writes, and records what the reads show before and after each."""
