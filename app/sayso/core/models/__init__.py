"""Calls to models, as the core asks for them and reads their replies."""
