"""Driving runs in several processes that share one PostgreSQL."""
