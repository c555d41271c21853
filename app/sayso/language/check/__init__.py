"""Checking a plan on every branch, before anything runs."""
