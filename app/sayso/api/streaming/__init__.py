"""Sends large responses and event streams at each client's pace."""
