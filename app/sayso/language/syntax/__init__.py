"""Parsing a plan's text into a typed tree."""
