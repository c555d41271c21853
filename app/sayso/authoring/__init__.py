"""Tools for writing contracts: drafts, checks and drills."""
