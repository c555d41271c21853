"""The encrypted, chained record of each run."""
