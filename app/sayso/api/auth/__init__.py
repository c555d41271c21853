"""Who the caller is, and what they may call."""
