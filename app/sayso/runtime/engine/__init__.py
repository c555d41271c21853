"""The driver, and what starts, wakes and stops it."""
