"""The master key, the keys that it wraps, and encryption."""
