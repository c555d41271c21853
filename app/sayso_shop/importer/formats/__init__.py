"""Reads CSV, TSV, JSON and YAML files into rows."""
