"""`sayso contracts check`: checks a configuration against its live servers."""
