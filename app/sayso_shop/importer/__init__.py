"""Imports a catalogue from a file that a shop system or a spreadsheet exported."""
