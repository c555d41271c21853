"""Context and personal values from a user's earlier runs."""
