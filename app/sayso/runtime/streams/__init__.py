"""Delivering a run's events to the clients that follow it."""
