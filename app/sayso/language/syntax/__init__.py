"""The parser, from a plan's text to its syntax tree."""
