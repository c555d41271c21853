"""`sayso contracts check`: a configuration against its live servers."""
