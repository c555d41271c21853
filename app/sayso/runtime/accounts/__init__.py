"""People's own accounts at agents: connecting them, keeping them fresh and calling with them."""
