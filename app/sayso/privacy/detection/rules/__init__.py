"""One detection rule for each type of personal data."""
