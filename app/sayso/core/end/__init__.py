"""Ending a run: its verdict, its reply, and what it passes to later runs."""
