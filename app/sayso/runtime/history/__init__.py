"""What a run takes from its user's earlier runs."""
