"""A write from its preview to its verdict, and its undo."""
