"""Turns a journal into the run and the events that one viewer may see."""
