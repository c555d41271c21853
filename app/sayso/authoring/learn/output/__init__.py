"""Puts what was learned into the text of the user's configuration."""
